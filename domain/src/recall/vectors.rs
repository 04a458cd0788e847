//! Unit vectors at a byte a dimension, compared with a query one after the other. No graph hides any from a search.

use rten_simd::{Isa, SimdOp};

/// The largest part of a query. The sum over 16,000 dimensions still fits 32 bits.
const QUERY_SCALE: f32 = 1023.0;

/// The cosine of a passage that has no vector, or is not compared.
pub const ABSENT: f32 = f32::NEG_INFINITY;

#[derive(Default)]
pub struct Vectors {
    /// That of the first vector. One of another width counts as absent.
    width: usize,
    parts: Vec<i8>,
    /// What one step of each vector is worth, or 0 where there is none.
    steps: Vec<f32>,
}

fn step_of(vector: &[f32], scale: f32) -> f32 {
    vector.iter().fold(f32::MIN_POSITIVE * scale, |largest, part| largest.max(part.abs())) / scale
}

/// A query's vector, as the stored ones are compared with it.
pub struct Probe {
    parts: Vec<i16>,
    step: f32,
}

impl Probe {
    pub fn new(query: &[f32]) -> Self {
        let step = step_of(query, QUERY_SCALE);
        Self { parts: query.iter().map(|x| (x / step).round() as i16).collect(), step }
    }
}

impl Vectors {
    pub fn bytes(&self) -> usize {
        self.parts.len() + 4 * self.steps.len()
    }

    pub fn put(&mut self, slot: usize, vector: Option<&[f32]>) {
        if self.width == 0 {
            self.width = vector.map_or(0, <[f32]>::len);
        }
        let vector = vector.filter(|vector| vector.len() == self.width);
        if slot >= self.steps.len() {
            if vector.is_none() {
                return;
            }
            self.steps.resize(slot + 1, 0.0);
            self.parts.resize((slot + 1) * self.width, 0);
        }
        let parts = &mut self.parts[slot * self.width..][..self.width];
        parts.fill(0);
        self.steps[slot] = vector.map_or(0.0, |vector| {
            let step = step_of(vector, f32::from(i8::MAX));
            parts.iter_mut().zip(vector).for_each(|(part, x)| *part = (x / step + 0.5_f32.copysign(*x)) as i8);
            step
        });
    }

    /// The cosine of each wanted slot.
    pub fn cosines(&self, Probe { parts: query, step }: &Probe, wanted: &[bool]) -> Vec<f32> {
        let mut cosines = vec![ABSENT; wanted.len()];
        if query.len() == self.width && self.width > 0 {
            Scan { vectors: self, query, step: *step, wanted, cosines: &mut cosines }.dispatch();
        }
        cosines
    }
}

/// Compiled once for each instruction set, of which the best is chosen when it runs.
struct Scan<'a> {
    vectors: &'a Vectors,
    query: &'a [i16],
    step: f32,
    wanted: &'a [bool],
    cosines: &'a mut [f32],
}

impl SimdOp for Scan<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) {
        let Vectors { width, parts, steps } = self.vectors;
        for (((parts, step), wanted), cosine) in
            parts.chunks_exact(*width).zip(steps).zip(self.wanted).zip(self.cosines)
        {
            if *wanted && *step > 0.0 {
                let mut sum = 0_i32;
                for (part, other) in parts.iter().zip(self.query) {
                    sum = sum.wrapping_add(i32::from(*part) * i32::from(*other));
                }
                *cosine = sum as f32 * step * self.step;
            }
        }
    }
}
