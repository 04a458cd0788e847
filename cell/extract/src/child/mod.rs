//! The child process: a file on standard input, its text on standard output, and success only if all was read.

mod docx;
mod html;
mod pdf;
mod prose;

use std::error::Error;
use std::io::{self, BufWriter, Read};
use std::process::ExitCode;

use encoding_rs::Encoding;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::format::Format;
use prose::Prose;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

#[derive(Debug, clap::Args)]
pub struct ChildArgs {
    format: Format,
    /// Of an HTML file without a byte order mark
    #[arg(long)]
    charset: String,
    #[arg(long)]
    cpu_seconds: u64,
    #[arg(long)]
    memory_bytes: u64,
}

/// Limits the whole process for good, and blocks. The caller should do nothing else but exit.
pub fn child_main(args: ChildArgs) -> ExitCode {
    match confine(&args).and_then(|()| parse(&args)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("The file cannot be read: {error}");
            ExitCode::FAILURE
        }
    }
}

fn confine(args: &ChildArgs) -> Result {
    lower(Resource::RLIMIT_CPU, args.cpu_seconds)?;
    // A core dump would put the file on disk in the clear.
    lower(Resource::RLIMIT_CORE, 0)?;
    #[cfg(target_os = "linux")]
    {
        // Linux ignores that limit where it pipes core dumps to a program.
        nix::sys::prctl::set_dumpable(false)?;
        // Only Linux counts an allocator's mappings as data. mimalloc has by now mapped an arena that it has yet to
        // use, and a limit below that would abort a runtime's thread that is still starting.
        lower(Resource::RLIMIT_DATA, args.memory_bytes.max(mapped_bytes()? + (32 << 20)))?;
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn mapped_bytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmData:")?.strip_suffix("kB"));
    Ok(size.ok_or("the size of the process is unknown")?.trim().parse::<u64>()? << 10)
}

fn lower(resource: Resource, limit: u64) -> nix::Result<()> {
    let limit = limit.min(getrlimit(resource)?.0);
    setrlimit(resource, limit, limit)
}

fn parse(args: &ChildArgs) -> Result {
    let mut file = Vec::new();
    io::stdin().read_to_end(&mut file)?;
    let mut output = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut prose = Prose::new(&mut output);
    let parsed = match args.format {
        Format::Html => {
            let charset = Encoding::for_label(args.charset.as_bytes()).ok_or("the charset is unknown")?;
            html::read(&charset.decode(&file).0, &mut prose)
        }
        Format::Pdf => pdf::read(file, &mut prose),
        Format::Docx | Format::Zip => docx::read(&file, args.format == Format::Docx, &mut prose),
    };
    // What could be read of a broken file is still worth a scan.
    prose.finish()?;
    parsed
}
