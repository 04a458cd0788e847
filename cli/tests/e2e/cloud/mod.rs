//! S3 and AWS KMS, played by MinIO and moto on loopback, with static credentials.

mod kms;
mod s3;

use std::{path::Path, process::Stdio};

use oml_local::{CLOUD_ENV, MINIO, MOTO, Software, cloud_options};
use tokio::process::{Child, Command};

use crate::world::until;

struct Service {
    command: Command,
    child: Option<Child>,
    port: u16,
}

impl Service {
    async fn start(software: &Software, home: &Path, arguments: impl FnOnce(u16) -> String) -> Self {
        let mut command = Command::new(software.programs().await.unwrap().join(software.program));
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        command.args(arguments(port).split(' ')).current_dir(home).env_clear().env("HOME", home).envs(CLOUD_ENV);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        let mut service = Self { command, child: None, port };
        service.resume().await;
        service
    }

    async fn resume(&mut self) {
        let child = self.child.insert(self.command.spawn().unwrap());
        until("a service to listen", async || {
            assert!(child.try_wait().unwrap().is_none(), "it has stopped");
            tokio::net::TcpStream::connect(("127.0.0.1", self.port)).await.is_ok()
        })
        .await;
    }

    async fn kill(&mut self) {
        self.child.take().unwrap().kill().await.unwrap();
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn options(&self) -> String {
        cloud_options(&self.url())
    }
}
