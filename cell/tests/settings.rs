//! A setting that cannot work stops a service at its start, with the reason.

use std::process::Command;

#[test]
fn a_bad_setting_is_refused_by_name() {
    let (server, indexer) = (env!("CARGO_BIN_EXE_oml-server"), env!("CARGO_BIN_EXE_oml-indexer"));
    let (lakewriter, reconciler) = (env!("CARGO_BIN_EXE_oml-lakewriter"), env!("CARGO_BIN_EXE_oml-reconciler"));
    for (program, line, reason) in [
        (server, "serve --max-requests 0", "--max-requests"),
        (server, "migrate --database-url postgres://a:hush@127.0.0.1:port", "bad database URL"),
        (indexer, "--database-url postgres://a:hush@127.0.0.1 --root-key root.key", "--model-dir"),
        (lakewriter, "--database-url postgres://a:hush@127.0.0.1 --lake ftp://a:hush@127.0.0.1", "--lake"),
        (reconciler, "--database-url postgres://a:hush@127.0.0.1:port --lake lake", "bad database URL"),
    ] {
        let mut command = Command::new(program);
        let ran = command.args(line.split(' ')).env_clear().current_dir(env!("CARGO_TARGET_TMPDIR")).output().unwrap();
        let said = String::from_utf8_lossy(&ran.stderr);
        assert!(!ran.status.success() && said.contains(reason) && !said.contains("hush"), "{line}: {said}");
    }
}
