//! A setting that cannot work stops a service at its start, with the reason.

use std::process::Command;

#[test]
fn a_bad_setting_is_refused_by_name() {
    let (program, key) =
        (env!("CARGO_BIN_EXE_oml-router"), oml_api::authority::Authority::new("a secret").public_key());
    for (rest, reason) in [
        ("--control-urls ftp://127.0.0.1", "URL is not valid"),
        ("--control-urls http://127.0.0.1:1 --tls-cert absent.pem --tls-key absent.pem", "absent.pem"),
        ("--control-urls http://127.0.0.1:1 --log oml=loud", "--log"),
        ("--control-urls http://127.0.0.1:1 --otlp-endpoint collector", "--otlp-endpoint"),
    ] {
        let line = format!("--listen 127.0.0.1:0 --state-dir router --cluster-token hush --control-key {key} {rest}");
        let mut command = Command::new(program);
        let ran = command.args(line.split(' ')).env_clear().current_dir(env!("CARGO_TARGET_TMPDIR")).output().unwrap();
        let said = String::from_utf8_lossy(&ran.stderr);
        assert!(!ran.status.success() && said.contains(reason) && !said.contains("hush"), "{line}: {said}");
    }
}
