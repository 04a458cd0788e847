//! Secrets. A veto cannot be overruled, so each rule asks for a form that only a secret has, and none for mere entropy.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use oml_domain::scan::FindingClass;

use super::rule::Rule;

const fn rule(name: &'static str, pattern: &'static str, check: fn(&str) -> bool) -> Rule {
    Rule { class: FindingClass::Credential, name, pattern, check }
}

/// A provider's token. It may follow an underscore or an escape such as `\n`, but not the rest of a word.
macro_rules! token {
    ($name:literal, $($pattern:literal),+) => {
        rule($name, concat!(r"(?:\b|_|\\[nrt]|%[0-9A-F]{2})(?:", $($pattern),+, ")"), is_token)
    };
}

pub const RULES: &[Rule] = &[
    rule(
        "private_key",
        concat!(
            r"(?:-----|---- )BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-----?",
            // Line breaks, also as they look in a string, a comment or a quotation, and header lines.
            r#"(?:[\s"'`,+>#*]|//|\\+[nrt]|(?:Proc-Type|DEK-Info|Version|Comment|Subject|Charset|Hash):[^\n\\]*?)*"#,
            r"([A-Za-z0-9+/]{16}(?:\\?[A-Za-z0-9+/]){16,})",
        ),
        is_key_body,
    ),
    rule("putty_private_key", r"Private-Lines: \d+(?:\s|\\+[nr])+([A-Za-z0-9+/]{32,})", is_key_body),
    rule("age_secret_key", r"AGE-SECRET-KEY-1[0-9A-Z]{58}", is_token),
    rule("oml_key", r"oml_(?:operator|[0-9a-f]{32})_[0-9a-f]{32}_[0-9a-f]{48}", is_token),
    token!("aws_access_key", r"((?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16})\b"),
    rule(
        "aws_secret_key",
        r#"(?i:aws[_ -]?secret[_ -]?key|secret[_ -]?access[_ -]?key)[\s"'\\:=>]+([A-Za-z0-9/+]{40})(?:[^A-Za-z0-9/+]|$)"#,
        is_key_body,
    ),
    rule("github_token", r"gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{40}", is_token),
    token!("gitlab_token", r"(gl(?:pat|dt|rt|ptt|cbt|oas|ft|soat|agent)-[\w-]{20,})"),
    token!("slack_token", r"(xox[abeprs]-\d+-[A-Za-z0-9-]{20,}|xapp-\d-[A-Z0-9]+-\d+-[A-Za-z0-9]{20,})"),
    rule("slack_webhook", r"hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/([A-Za-z0-9]{20,})", is_token),
    rule("discord_webhook", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{60,})", is_token),
    token!("stripe_key", r"([sr]k_live_[A-Za-z0-9]{20,}|whsec_[A-Za-z0-9+/]{32,})"),
    token!("openai_key", r"(sk-(?:proj|svcacct|admin)-[\w-]{40,}|sk-[A-Za-z0-9]{48}\b|sk-[A-Za-z0-9]{20}T3BlbkFJ\w+)"),
    rule("anthropic_key", r"sk-ant-[a-z]+\d\d-[\w-]{40,}", is_token),
    token!("openrouter_key", r"(sk-or-v1-[0-9a-f]{64})"),
    token!("groq_key", r"(gsk_[A-Za-z0-9]{52})"),
    token!("google_api_key", r"(AIza[\w-]{35})(?:[^\w+/-]|$)"),
    token!("google_oauth_secret", r"(GOCSPX-[\w-]{28}|ya29\.[\w.-]{50,})"),
    rule("azure_key", r"(?i:AccountKey|SharedAccessKey)=([A-Za-z0-9+/]{43,}=)", is_key_body),
    // The secret of an Entra application, which has its mark after three characters and a digit.
    token!("azure_client_secret", r"([\w~.]{3}\dQ~[\w~.-]{31,})"),
    token!("npm_token", r"(npm_[A-Za-z0-9]{36})\b"),
    rule("pypi_token", r"pypi-AgE[\w-]{50,}", is_token),
    token!("rubygems_key", r"(rubygems_[0-9a-f]{48})"),
    token!("docker_token", r"(dckr_(?:pat|oat)_[\w-]{27,})"),
    token!("hugging_face_token", r"(hf_[A-Za-z0-9]{34})\b"),
    token!("sendgrid_key", r"(SG\.[\w-]{22}\.[\w-]{43})"),
    token!("twilio_key", r"(SK[0-9a-f]{32})\b"),
    token!("shopify_token", r"(shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32})"),
    token!("digitalocean_token", r"(do[opr]_v1_[0-9a-f]{64})"),
    token!("databricks_token", r"(dapi[0-9a-f]{32})\b"),
    token!("vault_token", r"(hv[sb]\.[A-Za-z0-9]{24}[\w-]*)"),
    rule("telegram_bot_token", r"\d{8}:AA[\w-]{33}", is_token),
    // A signature may lie beyond the context that a rule has. The header then has to vouch for it.
    rule("jwt", r"eyJ[\w-]{10,}\.eyJ(?:[\w-]+\.[\w-]{40,}|[\w-]{512})", is_signed_jwt),
    rule("url_password", r#"[A-Za-z0-9]://[^\s:/?#@"<>]*:([^\s/?#@"`]+)@[\w\[$<{]"#, is_password),
    rule(
        "connection_password",
        concat!(
            r"(?i)(?:server|host|data source|database|initial catalog|dsn|uid|user id|username)=[^;=\n]+;",
            r#"(?: ?[a-z ]+=[^;\n]*;){0,4}? ?(?:password|pwd)=([^\s;"'`]+)"#,
            r#"|(?:host|dbname)=[\w./-]+(?: [a-z_]+=[\w./-]+){0,4} password=([^\s;"'`]+)"#,
            r#"|[a-z]://[^\s"<>]+?[?&;](?:password|passwd|pwd)=([^\s&;#"'`]+)"#,
        ),
        is_password,
    ),
];

/// What documentation puts in a secret's place. Each is too long to turn up in a real one by chance.
fn is_filler(secret: &str) -> bool {
    const MARKS: [&str; 9] =
        ["example", "placeholder", "redacted", "changeme", "xxxxxxxx", "your_", "your-", "_here", "-here"];
    let secret = secret.to_ascii_lowercase();
    let is_mark = |mark: &&str| match mark.len() {
        // A short mark counts only in what is made of words.
        ..7 => secret.contains(mark) && secret.bytes().filter(u8::is_ascii_digit).count() < 3,
        _ => secret.contains(mark),
    };
    MARKS.iter().any(is_mark) || secret.ends_with("0000000000000000")
}

fn is_token(token: &str) -> bool {
    // Names such as `glpat-rotation-policy-for-teams` have no digit and no capital.
    let is_name = token.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'_'))
        && token.split(['-', '_']).all(|word| word.len() < 16);
    !is_name && !is_filler(token)
}

fn is_key_body(body: &str) -> bool {
    // The storage emulator's key is the same everywhere, and is published.
    !is_filler(body) && !body.starts_with("Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1")
}

fn is_signed_jwt(token: &str) -> bool {
    let mut parts = token.split('.').map(|part| URL_SAFE_NO_PAD.decode(part).unwrap_or_default());
    let mut next = || String::from_utf8_lossy(&parts.next().unwrap_or_default()).to_ascii_lowercase();
    let (header, claims) = (next(), next());
    // Every tutorial shows the token of this John Doe.
    let is_sample = claims.contains(r#""sub":"1234567890""#) && claims.contains("john doe");
    header.contains(r#""alg""#) && !header.contains(r#""none""#) && !is_sample && !is_filler(token)
}

fn is_password(password: &str) -> bool {
    const WORDS: [&str; 10] = ["password", "passwd", "pass", "pwd", "pw", "secret", "token", "key", "apikey", "hidden"];
    const PUBLISHED: [&str; 4] = ["postgres", "guest", "true", "false"];
    const OWNERS: [&str; 9] = ["", "my", "your", "the", "db", "user", "api", "access", "mysecret"];
    let password = password.trim_end_matches(['.', ',', ')', '\\']);
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    let is_numbered = |name: &str| name.contains('_') && is_name(name.trim_end_matches(|c: char| c.is_ascii_digit()));
    let is_constant = |name: &str| !name.bytes().any(|byte| byte.is_ascii_lowercase() || byte == b'%');
    let is_variable = password.starts_with(['<', '{', '[', '('])
        || ["${", "$(", "{{", "#{", "%(", "%3C", "&lt"].iter().any(|opening| password.starts_with(opening))
        || password.strip_prefix('$').is_some_and(|name| is_name(name) || is_numbered(name) || is_constant(name))
        || password.strip_prefix('%').map(|name| name.trim_end_matches('%')).is_some_and(|name| is_name(name) || is_numbered(name))
        // An expression: `" + password + "`, or a call.
        || password.ends_with(['(', '+']) && password.chars().all(|c| !c.is_ascii_digit())
        || password.contains('_') && is_name(password) && is_constant(password);
    let is_masked = password.chars().all(|c| matches!(c, '*' | 'x' | 'X' | '.' | '#' | '_' | '-' | '?' | '•' | '●'));
    let word = password.to_ascii_lowercase().replace(['_', '-'], "");
    let is_word = OWNERS.iter().filter_map(|owner| word.strip_prefix(owner)).any(|word| WORDS.contains(&word));
    !(is_variable || is_masked || is_word || PUBLISHED.contains(&password) || is_filler(password))
}
