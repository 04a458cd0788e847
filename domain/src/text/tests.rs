use proptest::prelude::*;

use super::word::LONGEST_TERM;
use super::*;

/// Whether every term of the query is among those of the text.
fn finds(query: &str, text: &str) -> bool {
    let (asked, stored) = (query_terms(query), terms(text));
    !asked.is_empty() && asked.iter().all(|term| stored.contains(term))
}

fn touches(query: &str, text: &str) -> bool {
    query_terms(query).iter().any(|term| terms(text).contains(term))
}

#[track_caller]
fn assert_found(cases: &[(&str, &str)]) {
    for (query, text) in cases {
        assert!(finds(query, text), "{:?} is not in {:?}", query_terms(query), terms(text));
    }
}

fn cut(text: &str) -> Vec<&str> {
    windows::windows(text).into_iter().map(|range| &text[range]).collect()
}

#[test]
fn stored_text_repeats_its_terms_and_a_query_does_not() {
    assert_eq!(terms("The dogs chased a dog, running."), ["dog", "chase", "dog", "run"]);
    assert_eq!(query_terms("Which dogs chased the dog?"), ["dog", "chase"]);
    assert!(terms(" ?! \0 \u{200B}").is_empty() && query_terms("").is_empty());
}

#[test]
fn case_accents_width_and_invisible_characters_do_not_matter() {
    assert_found(&[
        ("cafe", "CAFÉ"),
        ("café", "cafe\u{301}"),
        ("strasse", "Straße"),
        ("lodz soren aether", "Łódź Søren Æther"),
        ("istanbul", "İSTANBUL"),
        ("viet dong", "Việt đồng"),
        ("office 42", "ｏﬃce ４２"),
        ("password", "pa\u{AD}ss\u{200B}wo\u{202E}rd"),
        ("ガイド", "ｶﾞｲﾄﾞ"),
        ("שלום", "שָׁלוֹם"),
        ("محمد", "مُحَمَّـد"),
        ("2024 15", "٢٠٢٤ १५"),
        ("6 acme", "6½ Acme™"),
    ]);
}

#[test]
fn marks_that_are_letters_stay() {
    for (one, other) in [("काम", "कम"), ("かき", "がき"), ("ป่า", "ป้า")] {
        assert!(finds(one, one) && !touches(one, other), "{one} and {other}");
    }
}

#[test]
fn words_are_stemmed_in_the_language_of_their_script() {
    assert_found(&[
        ("deploying", "deployed"),
        ("buy child", "bought for the children"),
        ("красная книга", "красный книги"),
        ("елка", "Ёлки"),
        ("άνθρωπος", "ΑΝΘΡΩΠΟΙ"),
        ("γράφω αντίθετε", "γράφουμε, αντίθετε"),
        ("كتاب", "الكتاب"),
        ("مكتبة", "والمكتبات"),
        ("வீடு", "வீடுகள்"),
    ]);
}

#[test]
fn possessives_and_contractions_leave_only_the_word() {
    assert_eq!(terms("Maria’s cats' bowls"), ["maria", "cat", "bowl"]);
    assert_eq!(terms("Don won't sing, she'll dance; shouldn't've"), ["don", "sing", "danc"]);
    assert_found(&[("obrien", "O'Brien's"), ("hotel", "l'hôtel")]);
}

#[test]
fn unspaced_scripts_are_searched_by_pairs() {
    assert_eq!(terms("東京に"), ["東", "京", "東京", "京に"]);
    assert_found(&[
        ("猫", "我的猫很可爱"),
        ("数据库", "我们用Postgres数据库。"),
        ("postgres", "我们用Postgres数据库。"),
        ("ラーメン", "昨日ラーメンを食べた"),
        ("서울", "서울에서 만나요"),
        ("집", "집에 가요"),
        ("ข้าว", "ฉันกินข้าวแล้ว"),
        ("ភាសា", "ខ្ញុំរៀនភាសាខ្មែរ"),
    ]);
    assert!(!finds("京東", "東京"));
}

#[test]
fn identifiers_are_found_whole_and_by_their_parts() {
    assert_eq!(terms("ERR_CONN_42"), ["errconn42", "err", "conn", "42"]);
    assert_eq!(terms("getUserById"), ["getuserbyid", "get", "user", "id"]);
    assert_eq!(terms("parseHTTPHeader URLs"), ["parsehttphead", "pars", "http", "header", "url"]);
    assert_found(&[
        ("get_user_by_id", "call api.getUserById(7)"),
        ("getuserbyid", "call api.getUserById(7)"),
        ("v1.2.3", "Released v1.2.3."),
        ("inv-2024-001", "(INV-2024-001)"),
        ("2024", "INV-2024-001"),
        ("example.com", "ana.lee@example.com"),
        ("ana.lee", "ana.lee@example.com"),
        ("main.rs", "https://host/src/main.rs"),
        ("email", "e-mails"),
        ("1000000", "1,000,000"),
        ("10 km", "10km"),
        ("c++ C#", "C++, c#."),
    ]);
    for (query, text) in [("v1.2.3", "v12.3"), ("INV-2024-001", "INV-2024-002"), ("C++", "C#"), ("12", "1,2")] {
        assert!(!finds(query, text), "{query} in {text}");
    }
    assert_eq!(terms("wait...go--stop"), ["wait", "go", "stop"]);
}

#[test]
fn emoji_are_terms_whatever_their_skin_tone() {
    assert_eq!(terms("ship🚀👍🏽 ❤️ 🇫🇷🇩🇪"), ["ship", "🚀", "👍", "❤", "🇫🇷", "🇩🇪"]);
}

#[test]
fn a_long_token_is_one_short_term_that_matches_only_itself() {
    let key = "a1b2".repeat(1000);
    assert_eq!(terms(&key).iter().map(String::len).collect::<Vec<_>>(), [LONGEST_TERM]);
    assert!(finds(&key, &key.to_uppercase()));
    assert!(!touches(&format!("{key}x"), &format!("{key}y")));
}

#[test]
fn stop_words_are_found_where_they_are_the_point() {
    assert!(touches("the who", "The Who played in Leeds"));
    assert!(touches("The Who", "my favourite band is the who"));
    assert!(touches("to be or not to be", "Hamlet asks whether to be or not to be"));
    assert_found(&[
        ("it is", "It is."),
        ("US visa", "a visa for the U.S."),
        ("IT", "Ask IT for a laptop"),
        ("may", "May was hot"),
        ("Will", "Will called"),
        ("vitamin A", "Take vitamin A daily"),
    ]);
    assert!(!touches("IT", "It broke, so fix it"));
    assert_eq!(query_terms("When do I call the US office?"), ["call", "offic", "us"]);
    assert_eq!(query_terms("WHAT IS THE PORT"), ["port"]);
}

#[test]
fn a_short_text_is_one_passage() {
    assert_eq!(cut("  One.\n\nTwo. "), ["One.\n\nTwo."]);
    assert_eq!(cut(" \n"), [" \n"]);
    assert!(cut("").is_empty());
    assert_eq!([cut(&"word ".repeat(200)).len(), cut(&"word ".repeat(220)).len()], [1, 2]);
    assert_eq!([cut(&"字".repeat(230)).len(), cut(&"字".repeat(240)).len()], [1, 2]);
}

#[test]
fn passages_end_at_the_best_boundary_near_an_even_share() {
    let sentences = |count| vec!["The fox jumps over a dog, e.g. this one."; count].join(" ");
    assert_eq!(cut(&format!("{}\n\n{}", sentences(12), sentences(20))), [sentences(12), sentences(20)]);
    assert_eq!(cut(&sentences(32)), [sentences(16), sentences(16)]);
    assert_eq!(cut(&"「今天很好。」".repeat(40)), vec!["「今天很好。」".repeat(20); 2]);
    assert_eq!(cut(&"word ".repeat(300)), vec![["word"; 150].join(" "); 2]);
    assert_eq!(cut(&"x".repeat(3000)), vec!["x".repeat(1000); 3]);
    assert!(cut(&"e\u{301}".repeat(901)).iter().all(|passage| passage.starts_with('e')));
}

#[test]
fn huge_unbroken_texts_are_handled() {
    // Quadratic work on any of these would never finish.
    for unit in ["x", "字", "a.", "aB", "\u{E48}", "n't", ".", "x \n\n\n\n\n\n"] {
        let text = unit.repeat(200_000 / unit.len());
        assert!(terms(&text).iter().all(|term| term.len() <= LONGEST_TERM));
        assert!(cut(&text).iter().all(|passage| passage.len() <= 1040));
    }
}

#[test]
fn token_estimates_follow_the_script() {
    let texts = ["", "a", "four word long lines", "привет", "你好世界", "🚀"];
    assert_eq!(texts.map(estimate_tokens), [0, 1, 5, 3, 4, 2]);
    assert_eq!(prefix_within("four word long lines", 2), "four wor");
    assert_eq!(prefix_within("你好世界", 3), "你好世");
    assert_eq!(prefix_within("abce\u{301}", 1), "abc");
    assert_eq!([prefix_within("all", usize::MAX), prefix_within("none", 0)], ["all", ""]);
}

/// Pieces of many scripts, with the punctuation and marks that have rules of their own.
fn any_text(pieces: usize) -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "[a-cA-C0-2nst_./:@,'+# \n-]{1,12}",
        "(the|Who|IT|not|'s|n't| |\\. |\n\n){1,6}",
        "[α-ω]{1,9} |[а-я]{1,9} |[ء-ي]{1,9} |[அ-்]{1,9} ",
        "[一-丐ぁ-ゞ가-갛ก-๙。\u{300}-\u{308}\u{200D}🇦-🇿👍]{1,12}",
        prop::collection::vec(any::<char>(), 1..6).prop_map(String::from_iter),
    ];
    prop::collection::vec(piece, 0..pieces).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(crate::properties::seeded(128))]

    #[test]
    fn a_text_is_found_by_itself(text in any_text(20)) {
        let (stored, asked) = (terms(&text), query_terms(&text));
        prop_assert!(stored.iter().all(|term| (1..=LONGEST_TERM).contains(&term.len())));
        prop_assert!(asked.iter().all(|term| stored.contains(term)));
        prop_assert_eq!(asked.is_empty(), stored.is_empty());
    }

    #[test]
    fn the_ascii_shortcut_changes_nothing(text in "[ -~]{0,60}") {
        prop_assert_eq!(terms(&format!("{text} «")), terms(&text));
    }

    #[test]
    fn passages_cover_the_text_in_order(text in any_text(300)) {
        let mut covered = 0;
        for range in windows::windows(&text) {
            prop_assert!(covered <= range.start && range.start < range.end);
            prop_assert!(text[covered..range.start].trim().is_empty());
            prop_assert_eq!(windows::windows(&text[range.clone()]).len(), 1);
            covered = range.end;
        }
        prop_assert!(text[covered..].trim().is_empty());
    }

    #[test]
    fn a_prefix_keeps_its_budget(text in any_text(20), tokens in 0..80usize) {
        let prefix = prefix_within(&text, tokens);
        prop_assert!(text.starts_with(prefix) && estimate_tokens(prefix) <= tokens);
        prop_assert_eq!(prefix == text, estimate_tokens(&text) <= tokens);
    }
}
