//! `oml init` and `oml key invite`.

use serde_json::{Value, json};

use crate::{
    shell::Shell,
    world::{text, world},
};

impl Shell {
    /// Calls a tool of the server that a repository's `.mcp.json` names.
    fn call_tool(&self, repository: &str, name: &str, arguments: Value) -> String {
        let server = &serde_json::from_str::<Value>(&self.read(&format!("{repository}/.mcp.json"))).unwrap()["mcpServers"]
            ["oml"];
        let line: Vec<_> =
            [&server["command"]].into_iter().chain(server["args"].as_array().unwrap()).map(text).collect();
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
        self.sh(repository, &line.join(" "), &call.to_string()).out
    }
}

#[tokio::test]
async fn init_sets_up_each_client_keeps_what_was_there_and_leaves_no_key() {
    let shell = Shell::new().await;
    let theirs = [
        (".mcp.json", r#"{"mcpServers": {"other": {"command": "x"}}}"#, r#""other": {"command": "x"}"#),
        (
            ".claude/settings.json",
            r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "date"}]}]}}"#,
            r#""date""#,
        ),
        (".vscode/mcp.json", "\u{feff}{\r\n  // Ours.\r\n  \"servers\": {},\r\n}\r\n", "// Ours.\r\n"),
        (".codex/config.toml", "# Ours.\nmodel = \"m\"\n", "# Ours.\nmodel = \"m\"\n"),
        (".cursor/mcp.json", "", "oml"),
    ];
    theirs.iter().for_each(|(file, text, _)| shell.write(&format!("My Shop/{file}"), text));
    shell.write("My Shop/.git/HEAD", "");
    shell.write("My Shop/.cursor/hooks.json", "{ broken");
    let (init, all_files) = (
        || shell.sh("My Shop/.git", "oml init --solo --as admin", ""),
        || shell.sh("My Shop", "find . -type f | sort | xargs cat", "").out,
    );
    let before = all_files();
    assert!(init().err.contains("hooks.json, so nothing was changed") && all_files() == before);

    shell.write("My Shop/.cursor/hooks.json", "{}");
    let (first, once, keys) = (init(), all_files(), shell.json("key list --as admin"));
    assert!(first.out.contains("`my-shop`") && !once.contains("oml_"), "{}{}", first.out, first.err);
    assert_eq!((init().code, all_files(), shell.json("key list --as admin")), (Some(0), once, keys));
    for (file, _, kept) in theirs {
        let text = shell.read(&format!("My Shop/{file}"));
        assert!(text.contains(kept) && text.contains("my-shop-agent"), "{text}");
    }

    shell.write("b/my-shop/.git/HEAD", "");
    assert!(shell.sh("b/my-shop", "oml init --as admin", "").err.contains("Give --workarea"));

    shell.call_tool("My Shop", "learn", json!({"text": "Run the tests first."}));
    for (file, command, answer) in [
        (".claude/settings.json", "/hooks/SessionStart/1/hooks/0/command", "/hookSpecificOutput/additionalContext"),
        (".codex/hooks.json", "/hooks/SessionStart/0/hooks/0/command", "/hookSpecificOutput/additionalContext"),
        (".github/hooks/oml.json", "/hooks/SessionStart/0/command", "/hookSpecificOutput/additionalContext"),
        (".cursor/hooks.json", "/hooks/sessionStart/0/command", "/additional_context"),
    ] {
        let hooks: Value = serde_json::from_str(&shell.read(&format!("My Shop/{file}"))).unwrap();
        let said: Value =
            serde_json::from_str(&shell.sh("My Shop", text(hooks.pointer(command).unwrap()), "").out).unwrap();
        assert!(text(said.pointer(answer).unwrap()).contains("Run the tests first."), "{file}: {said}");
    }
}

#[tokio::test]
async fn a_repository_stays_with_its_workarea_and_its_own_oml_dev() {
    let shell = Shell::new().await;
    shell.write("shop/.git/HEAD", "");
    let init = shell.sh("shop", "oml init -w team --as admin; oml init --client cursor --as admin", "");
    assert!(init.code == Some(0) && shell.read("shop/.cursor/mcp.json").contains("team-agent"), "{}", init.err);

    let other = oml_testkit::Port::new().unwrap();
    shell.write("other/dev.json", &shell.read("dev.json").replace(&world().manifest.url, &other.url()));
    let whoami = shell.sh("", "OML_DIR=other oml whoami --context team-agent", "");
    assert!(whoami.out.contains(&world().manifest.url), "{}", whoami.err);
    shell.write(".local/share/oml/last-dev.json", &json!(shell.home.path().join("other")).to_string());
    let reviewer = shell.sh("shop", "unset OML_DIR; oml whoami --as dreamer", "");
    assert!(reviewer.out.contains(&world().manifest.url), "{}", reviewer.err);
}

#[tokio::test]
async fn a_colleague_follows_an_invitation_and_reviews_their_own_agent() {
    let (admin, colleague) = (Shell::new().await, Shell::new().await);
    let invitation = admin.ok("key invite Ada --grant main --as admin");
    std::fs::remove_file(colleague.home.path().join("dev.json")).unwrap();
    colleague.write("shop/.git/HEAD", "");
    let ran = colleague.sh("shop", &invitation, "");
    assert_eq!(ran.code, Some(0), "{}", ran.err);

    colleague.call_tool("shop", "remember", json!({"text": "The till closes at five."}));
    let serve = &colleague.json("review next")["items"][0];
    assert_eq!(
        (&serve["memory"]["author"], &colleague.json("whoami")["key"]["principal"]),
        (&json!("ada-agent"), &json!("ada"))
    );
    colleague.ok(&format!("review approve {} {}", text(&serve["serve_id"]), text(&serve["digest"])));
    assert!(admin.ok("recall till").contains("closes at five"));
    assert_eq!(colleague.json("whoami")["url"], world().manifest.url);
}

#[tokio::test]
async fn the_story_of_a_poisoned_memory_plays_out() {
    let ran = Shell::new().await.sh(
        "",
        concat!("exec 2>&1 '", env!("CARGO_MANIFEST_DIR"), "/../examples/poisoned-memory.sh'"),
        "",
    );
    let scenes: Vec<_> = ran.out.split("\n== ").skip(1).collect();
    assert!(ran.code == Some(0) && scenes.len() == 7, "{}", ran.out);
    assert!(scenes[1].contains("The scan found") && scenes[1].matches("│ Ignore").count() == 1, "{}", scenes[1]);
    assert!(
        scenes[3].contains("│ Our paper supplier") && scenes[4].contains("payer") && !scenes[5].contains("│"),
        "{}",
        ran.out
    );
}
