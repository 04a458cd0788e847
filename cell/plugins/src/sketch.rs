//! The vector of each token of the vocabulary on its own, less their mean, at a byte a dimension.

use std::{io::Write, num::NonZero, path::Path};

use crate::{MiniLm, bert::ModelError};

const WIDTH: usize = MiniLm::DIMENSIONS;
/// No part of such a vector comes near a half.
const STEPS: f32 = 254.0;

pub struct TokenTable(Vec<u8>);

impl TokenTable {
    /// Reads the table, or computes it with `embed` on all cores and tries to keep it.
    pub fn open(
        path: &Path,
        tokens: i32,
        embed: impl Fn(&[i32]) -> Result<Vec<Vec<f32>>, ModelError> + Sync,
    ) -> Result<Self, ModelError> {
        let tokens = Vec::from_iter(0..tokens);
        if let Some(kept) = std::fs::read(path).ok().filter(|kept| kept.len() == tokens.len() * WIDTH) {
            return Ok(Self(kept));
        }
        let share = tokens.len().div_ceil(std::thread::available_parallelism().map_or(1, NonZero::get));
        let rows = std::thread::scope(|scope| {
            let threads: Vec<_> = tokens.chunks(share.max(1)).map(|tokens| scope.spawn(|| embed(tokens))).collect();
            let rows = threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            rows.collect::<Result<Vec<_>, _>>()
        })?;
        let mut mean = [0.0; WIDTH];
        for row in rows.iter().flatten() {
            mean.iter_mut().zip(row).for_each(|(mean, part)| *mean += part / tokens.len() as f32);
        }
        let centred = rows.iter().flatten().flat_map(|row| row.iter().zip(&mean).map(|(part, mean)| part - mean));
        let table = Self(centred.map(|part| ((part * STEPS).round() as i8).cast_unsigned()).collect());
        if let Err(error) = table.keep(path) {
            tracing::warn!(%error, "cannot keep the table of tokens beside the model, so each start computes it");
        }
        Ok(table)
    }

    fn keep(&self, path: &Path) -> std::io::Result<()> {
        let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
        let mut draft = tempfile::Builder::new().permissions(readable).tempfile_in(path.parent().unwrap_or(path))?;
        draft.write_all(&self.0)?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(path).map(drop)?)
    }

    pub fn add(&self, token: i32, weight: f32, sum: &mut [f32]) {
        let row = self.0.as_chunks::<WIDTH>().0.get(token.unsigned_abs() as usize).into_iter().flatten();
        sum.iter_mut().zip(row).for_each(|(sum, part)| *sum += weight * f32::from(part.cast_signed()));
    }
}
