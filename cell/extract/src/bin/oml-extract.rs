//! The extractor by itself: the child for this crate's tests, and a way to see what a file gives.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use futures::StreamExt;
use oml_extract::{ChildArgs, Extractor, Reading, child_main};
use tokio_util::io::ReaderStream;

/// The server's allocator, which the memory limit has to suit.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// Print a file's text
    Show {
        file: PathBuf,
        #[arg(default_value = "application/octet-stream")]
        media_type: String,
    },
    #[command(hide = true)]
    Extract(ChildArgs),
}

#[tokio::main]
async fn main() -> io::Result<ExitCode> {
    match Command::parse() {
        Command::Extract(args) => Ok(child_main(args)),
        Command::Show { file, media_type } => {
            let file = ReaderStream::new(tokio::fs::File::open(file).await?).boxed();
            let extractor = Extractor::new(std::env::current_exe()?);
            let reading = extractor.extract(&media_type, file, &mut |text| print!("{text}")).await?;
            eprintln!("{reading:?}");
            Ok(if reading == Reading::Unreadable { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        }
    }
}
