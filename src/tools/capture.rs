//! Keeps the two ends of a stream of output and a digest of all of it, redacted, in bounded memory.

use crate::{
    output::Digest,
    policy::{RedactingStream, Redactor},
    text,
};

const HEAD_BYTES: usize = 1 << 20;
const TAIL_BYTES: usize = 2 << 20;

pub struct Capture<'a> {
    redactor: RedactingStream<'a>,
    ends: Ends,
}

#[derive(Default)]
struct Ends {
    head: String,
    tail: String,
    left_out: usize,
    digest: Digest,
}

impl<'a> Capture<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self { redactor: redactor.stream(), ends: Ends::default() }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        self.ends.push(&self.redactor.push(chunk));
    }

    pub fn finish(mut self, cut: bool) -> (String, Digest) {
        self.ends.push(&self.redactor.finish(cut));
        self.ends.shorten_tail();
        let Ends { head, tail, left_out, digest } = self.ends;
        (if left_out == 0 { head + &tail } else { text::with_gap(&head, left_out, &tail) }, digest)
    }
}

impl Ends {
    fn push(&mut self, text: &str) {
        self.digest.push(text);
        let room = if self.tail.is_empty() { HEAD_BYTES - self.head.len() } else { 0 };
        let (early, late) = text.split_at(text.floor_char_boundary(room));
        self.head.push_str(early);
        self.tail.push_str(late);
        if self.tail.len() > 2 * TAIL_BYTES {
            self.shorten_tail();
        }
    }

    fn shorten_tail(&mut self) {
        let excess = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(TAIL_BYTES));
        self.tail.drain(..excess);
        self.left_out += excess;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_first_and_last_lines() {
        let redactor = Redactor::default();
        let mut capture = Capture::new(&redactor);
        (0..400_000).for_each(|number| capture.push(format!("línea {number}\n").as_bytes()));
        let (kept, _) = capture.finish(false);
        assert!(kept.starts_with("línea 0\n") && kept.ends_with("línea 399999\n") && kept.contains("bytes left out"));
        assert!(kept.len() < HEAD_BYTES + TAIL_BYTES + 50);
    }
}
