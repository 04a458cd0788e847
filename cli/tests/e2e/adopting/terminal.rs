//! A command on a pseudo-terminal, and what its screen shows.

use std::{
    io::{Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::JoinHandle,
    time::{Duration, Instant},
};

/// Longer than the review screen asks for between two approvals.
const A_LOOK: Duration = Duration::from_millis(400);
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Terminal {
    child: Child,
    screen: Arc<Mutex<vt100::Parser>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    /// `script` is that program of util-linux, with the user's environment.
    pub fn run(mut script: Command, line: &str, (columns, rows): (u16, u16)) -> Self {
        script.args(["-qefc", &format!("stty cols {columns} rows {rows}; {line}"), "/dev/null"]).env("TERM", "xterm");
        let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (screen, mut output) =
            (Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0))), child.stdout.take().unwrap());
        let (drawn, mut bytes) = (screen.clone(), [0; 8192]);
        let reader = std::thread::spawn(move || {
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                drawn.lock().unwrap().process(&bytes[..count]);
            }
        });
        Self { child, screen, reader }
    }

    fn screen(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }

    #[track_caller]
    fn until(&mut self, what: &str, holds: impl Fn(&mut Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self) {
            assert!(Instant::now() < deadline, "no {what}, with this on the screen:\n{}", self.screen());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// The whole screen, a moment after it first has `text`.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> String {
        self.until(&format!("{text:?}"), |it| it.screen().contains(text));
        self.pause();
        self.screen()
    }

    /// Keeps the next key apart from the last, as a person's would be.
    pub fn pause(&self) {
        std::thread::sleep(A_LOOK);
    }

    pub fn press(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for it to succeed, and gives its last screen.
    #[track_caller]
    pub fn end(mut self) -> String {
        let _open = self.child.stdin.take();
        // The reader ends once it has drawn all of the output.
        self.until("end", |it| it.reader.is_finished() && it.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        let screen = self.screen();
        assert!(status.success(), "{screen}");
        screen
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}
