//! The services as real processes. They are built only by `cargo test --workspace`.

mod observing;

const CHAOS: &str = env!("CARGO_BIN_EXE_oml-chaos");

#[test]
fn a_short_run_finds_no_violation() {
    let scenarios = ["kill-server+move", "crash-postgres", "partition+move", "kill-control+move"];
    let ran = std::process::Command::new(CHAOS).arg("run").args(scenarios).output().unwrap();
    let (out, err) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
    assert!(ran.status.success() && out.ends_with(", 0 violations\n"), "{out}{err}");
    assert!(!out.contains(" 0 calls unavailable") && !out.contains(" 0 writes"), "no fault was felt: {out}");
}
