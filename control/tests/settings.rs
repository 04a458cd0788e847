//! A setting that cannot work stops a service at its start, with the reason.

use std::process::Command;

#[test]
fn a_bad_setting_is_refused_by_name() {
    let program = env!("CARGO_BIN_EXE_oml-control");
    for (rest, reason) in
        [("", "too short"), (" --operator hush", "ID:HASH"), (" --metrics-token hush", "--ops-listen")]
    {
        let line = format!("serve --listen 127.0.0.1:0 --dir control --cluster-token hush --control-secret hush{rest}");
        let mut command = Command::new(program);
        let ran = command.args(line.split(' ')).env_clear().current_dir(env!("CARGO_TARGET_TMPDIR")).output().unwrap();
        let said = String::from_utf8_lossy(&ran.stderr);
        assert!(!ran.status.success() && said.contains(reason) && !said.contains("hush"), "{line}: {said}");
    }
}
