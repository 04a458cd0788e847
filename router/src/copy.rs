//! The copy of the map on disk: the control plane's signed answers, one to a line.
//!
//! It is disposable, so nothing is flushed. Reading stops at the first line that is torn or does not verify.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use oml_api::{
    authority::{ControlKey, Signed},
    control::MapUpdate,
};

/// The number is the format's version.
const NAME: &str = "map-1.jsonl";

pub struct StoredMap {
    path: PathBuf,
    file: File,
    bytes: u64,
    /// Whether a write has failed, so that any later one would leave a gap.
    is_broken: bool,
}

impl StoredMap {
    /// Gives `apply` each update that is stored.
    pub fn open(dir: &Path, key: &ControlKey, mut apply: impl FnMut(MapUpdate)) -> io::Result<Self> {
        fs::create_dir_all(dir)?;
        let path = dir.join(NAME);
        let file = File::options().read(true).append(true).create(true).open(&path)?;
        let (mut reader, mut line, mut bytes) = (BufReader::new(&file), Vec::new(), 0);
        while reader.read_until(b'\n', &mut line)? > 0
            && line.ends_with(b"\n")
            && let Some(update) = serde_json::from_slice(&line).ok().and_then(|signed| key.open(&signed).ok())
        {
            apply(update);
            bytes += line.len() as u64;
            line.clear();
        }
        file.set_len(bytes)?;
        Ok(Self { path, file, bytes, is_broken: false })
    }

    /// An empty copy, to take this one's place.
    pub fn successor(&self) -> io::Result<Self> {
        let path = self.path.with_extension("next");
        Ok(Self { file: File::create(&path)?, path, bytes: 0, is_broken: false })
    }

    pub fn replace_with(&mut self, next: Self) -> io::Result<()> {
        fs::rename(&next.path, &self.path)?;
        *self = Self { path: self.path.clone(), ..next };
        Ok(())
    }

    pub fn append(&mut self, update: &Signed<MapUpdate>) -> io::Result<()> {
        if self.is_broken {
            return Ok(());
        }
        let mut line = serde_json::to_vec(update)?;
        line.push(b'\n');
        self.bytes += line.len() as u64;
        self.file.write_all(&line).inspect_err(|_| self.is_broken = true)
    }

    /// Whether it is worth fetching again for a map of so many tenants, which takes about 100 bytes for each.
    pub fn is_worn(&self, tenants: usize) -> bool {
        self.is_broken || self.bytes > (4 << 20) + 400 * tenants as u64
    }
}
