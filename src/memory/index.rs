//! Finds memories by their words and by their vectors. It holds no text, and is rebuilt from the store.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{
    Kind, Memory,
    terms::{self, Term, hashed},
};
use crate::{alert::Target, session::MemoryId};

/// So many of the best by each rough measure are weighed exactly.
const SHORTLIST: usize = 100;
/// Rarity is judged as if there were so many more memories, or the first few would make every word common.
const UNSEEN: f32 = 100.0;
/// A memory is close if the cosine between its terms and the query's is the first; or is the second, and what they share
/// is worth the third in words that no other memory has.
const CLOSE: (f32, f32, f32) = (0.25, 0.1, 1.7);
const HALF_LIFE_DAYS: f32 = 90.0;
/// Similarity decides, and these reorder what is about as similar.
const IMPORTANCE_WEIGHT: f32 = 0.25;
const RECENCY_WEIGHT: f32 = 0.15;
const SAME_TARGET_WEIGHT: f32 = 0.3;

/// A unit vector, in a byte for each dimension.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    parts: Box<[i8]>,
    length: f32,
}

#[derive(Default)]
pub struct Index {
    entries: Vec<Option<Entry>>,
    free: Vec<u32>,
    slots: HashMap<MemoryId, u32>,
    postings: HashMap<Term, Vec<u32>>,
}

struct Entry {
    id: MemoryId,
    kind: Kind,
    /// `None` for what everyone may see.
    target: Option<Target>,
    target_hash: u64,
    importance: f32,
    last_at: Timestamp,
    terms: Vec<Term>,
    /// Terms that no text has, under which it is filed by its subject.
    groups: [Term; 2],
    text_hash: u64,
    vector: Option<Vector>,
}

pub struct Query<'a> {
    pub text: &'a str,
    /// With the cosine from which it counts as close.
    pub vector: Option<(&'a Vector, f32)>,
    /// Memories of it come a little earlier.
    pub target: Option<&'a Target>,
    /// A person who searches can pass over a weak match. A model would take it up.
    pub is_a_persons: bool,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub id: MemoryId,
    pub score: f32,
}

/// Which memories a reader wants and may have. `None` is what everyone may see.
pub type Wanted<'a> = dyn Fn(Kind, Option<&Target>) -> bool + Send + Sync + 'a;

impl Vector {
    pub fn of(parts: &[f32]) -> Self {
        let largest = parts.iter().fold(f32::MIN_POSITIVE, |largest, part| largest.max(part.abs()));
        Self::from_bytes(&Vec::from_iter(
            parts.iter().map(|part| ((part / largest * 127.0).round() as i8).cast_unsigned()),
        ))
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let parts: Box<[_]> = bytes.iter().map(|byte| byte.cast_signed()).collect();
        Self { length: dot(&parts, &parts).sqrt().max(1.0), parts }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.parts.iter().map(|part| part.cast_unsigned()).collect()
    }

    fn cosine(&self, other: &Self) -> f32 {
        if self.parts.len() == other.parts.len() {
            dot(&self.parts, &other.parts) / (self.length * other.length)
        } else {
            0.0
        }
    }
}

fn dot(one: &[i8], other: &[i8]) -> f32 {
    one.iter().zip(other).fold(0_i32, |sum, (a, b)| sum.wrapping_add(i32::from(*a) * i32::from(*b))) as f32
}

fn group(kind: Kind, subject: &str, target: Option<&Target>) -> Term {
    hashed((kind, subject, target))
}

impl Entry {
    fn recency(&self, now: Timestamp) -> f32 {
        0.5_f32.powf((now.as_second() - self.last_at.as_second()).max(0) as f32 / 86_400.0 / HALF_LIFE_DAYS)
    }
}

impl Index {
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    /// Its vector stays while its text does.
    pub fn put(&mut self, memory: &Memory) {
        let (old, text) = (self.take(&memory.id), memory.searchable());
        let text_hash = hashed(&text);
        let entry = Entry {
            id: memory.id.clone(),
            kind: memory.kind,
            target: (!memory.is_general).then(|| memory.target.clone()),
            target_hash: hashed((&memory.target, memory.is_general, memory.kind)),
            importance: memory.importance(),
            last_at: memory.last_at(),
            terms: terms::of(&text),
            groups: [None, Some(&memory.target)].map(|target| group(memory.kind, &memory.subject, target)),
            text_hash,
            vector: old.filter(|old| old.text_hash == text_hash).and_then(|old| old.vector),
        };
        let slot = self.free.pop().unwrap_or(self.entries.len() as u32);
        entry.terms.iter().chain(&entry.groups).for_each(|term| self.postings.entry(*term).or_default().push(slot));
        self.slots.insert(memory.id.clone(), slot);
        self.entries.resize_with(self.entries.len().max(slot as usize + 1), || None);
        self.entries[slot as usize] = Some(entry);
    }

    pub fn remove(&mut self, id: &MemoryId) {
        self.take(id);
    }

    fn take(&mut self, id: &MemoryId) -> Option<Entry> {
        let slot = self.slots.remove(id)?;
        let entry = self.entries.get_mut(slot as usize)?.take()?;
        for term in entry.terms.iter().chain(&entry.groups) {
            let Some(slots) = self.postings.get_mut(term) else { continue };
            if let Some(place) = slots.iter().rposition(|other| *other == slot) {
                slots.swap_remove(place);
            }
            if slots.is_empty() {
                self.postings.remove(term);
            }
        }
        self.free.push(slot);
        Some(entry)
    }

    pub fn set_vector(&mut self, id: &MemoryId, vector: Vector) {
        if let Some(Some(entry)) = self.slots.get(id).and_then(|slot| self.entries.get_mut(*slot as usize)) {
            entry.vector = Some(vector);
        }
    }

    pub fn drop_vectors(&mut self) {
        self.entries.iter_mut().flatten().for_each(|entry| entry.vector = None);
    }

    /// `wanted` is asked once for each target and kind.
    fn only<'a>(&self, entries: impl Iterator<Item = &'a Entry>, wanted: &Wanted) -> impl Iterator<Item = &'a Entry> {
        let mut allows = Allowance { wanted, known: HashMap::new() };
        entries.filter(move |entry| allows.allows(entry))
    }

    pub fn without_a_vector(&self, wanted: &Wanted, most: usize) -> Vec<MemoryId> {
        let lacking = self.entries.iter().flatten().filter(|entry| entry.vector.is_none());
        self.only(lacking, wanted).take(most).map(|entry| entry.id.clone()).collect()
    }

    /// The latest first. With no target, those of any.
    pub fn about(
        &self,
        kind: Kind,
        subject: &str,
        target: Option<&Target>,
        wanted: &Wanted,
        most: usize,
    ) -> Vec<MemoryId> {
        let slots = self.postings.get(&group(kind, subject, target)).into_iter().flatten();
        let entries = self.only(slots.filter_map(|slot| self.entries.get(*slot as usize)?.as_ref()), wanted);
        best(entries.map(|entry| (entry.last_at, &entry.id)).collect(), most, Ord::cmp)
            .into_iter()
            .map(|(_, id)| id.clone())
            .collect()
    }

    /// The latest first, from beyond `after`; and how many there are in all.
    pub fn newest(
        &self,
        wanted: &Wanted,
        after: Option<(Timestamp, &MemoryId)>,
        most: usize,
    ) -> (Vec<MemoryId>, usize) {
        let mut all: Vec<_> =
            self.only(self.entries.iter().flatten(), wanted).map(|entry| (entry.last_at, &entry.id)).collect();
        let count = all.len();
        all.retain(|place| after.is_none_or(|after| *place < after));
        (best(all, most, Ord::cmp).into_iter().map(|(_, id)| id.clone()).collect(), count)
    }

    /// Those that must go if only `size` may stay. Age wears a memory down, but what people said outlasts all else.
    pub fn least_useful(&self, size: usize, now: Timestamp) -> Vec<MemoryId> {
        let excess = self.count().saturating_sub(size);
        let usefulness = |entry: &Entry| entry.importance.floor() + entry.importance * (0.5 + entry.recency(now)) / 2.0;
        let all = self.entries.iter().flatten().filter(|_| excess > 0).map(|entry| (usefulness(entry), entry));
        let order = |a: &(f32, &Entry), b: &(f32, &Entry)| b.0.total_cmp(&a.0).then(b.1.last_at.cmp(&a.1.last_at));
        best(all.collect(), excess, order).into_iter().map(|(_, entry)| entry.id.clone()).collect()
    }

    fn rarity(&self, term: &Term) -> f32 {
        self.rarity_at(self.postings.get(term).map_or(1, Vec::len))
    }

    fn rarity_at(&self, found_in: usize) -> f32 {
        (1.0 + (self.count() as f32 + UNSEEN) / found_in as f32).ln()
    }

    /// The best first, and none that is not close.
    pub fn search(&self, query: &Query, wanted: &Wanted, most: usize) -> Vec<Hit> {
        let (terms, mut shared) = (terms::of(query.text), vec![0.0_f32; self.entries.len()]);
        for (term, slots) in terms.iter().filter_map(|term| Some((term, self.postings.get(term)?))) {
            let rarity = self.rarity(term);
            slots.iter().for_each(|slot| shared[*slot as usize] += rarity);
        }
        let mut allows = Allowance { wanted, known: HashMap::new() };
        let mut shortlist = |measure: &dyn Fn(usize, &Entry) -> Option<f32>| {
            let entries = self.entries.iter().enumerate().filter_map(|(slot, entry)| Some((slot, entry.as_ref()?)));
            let measured = entries.filter_map(|(slot, entry)| Some((measure(slot, entry)?, slot, entry)));
            let allowed = measured.filter(|(.., entry)| allows.allows(entry)).collect();
            best(allowed, SHORTLIST.max(most), |a, b| a.0.total_cmp(&b.0))
        };
        let is_own = |entry: &Entry| entry.target.is_some() && entry.target.as_ref() == query.target;
        let cosine = |entry: &Entry| Some(query.vector?.0.cosine(entry.vector.as_ref()?));
        let roughly = |slot: usize, entry: &Entry| {
            (shared[slot] > 0.0)
                .then(|| shared[slot] / (entry.terms.len() as f32).sqrt() * if is_own(entry) { 2.0 } else { 1.0 })
        };
        let mut candidates = shortlist(&roughly);
        if let Some((_, close)) = query.vector {
            candidates.extend(shortlist(&|_, entry| cosine(entry).filter(|cosine| *cosine >= close)));
        }
        candidates.sort_by_key(|(_, slot, _)| *slot);
        candidates.dedup_by_key(|(_, slot, _)| *slot);

        let mass = |terms: &[Term]| terms.iter().map(|term| self.rarity(term)).sum::<f32>().max(f32::MIN_POSITIVE);
        let of_query = mass(&terms);
        let hit = |(_, slot, entry): (f32, usize, &Entry)| {
            let by_words = shared[slot] / (of_query * mass(&entry.terms)).sqrt();
            // A search for one word finds it in however long a memory.
            let has_all = shared[slot] > 0.0 && shared[slot] >= 0.99 * of_query;
            let by_meaning = cosine(entry).unwrap_or(0.0).max(0.0);
            let is_telling = by_words >= CLOSE.1 && (query.is_a_persons || shared[slot] >= CLOSE.2 * self.rarity_at(1));
            let is_close = has_all
                || is_telling
                || by_words >= CLOSE.0
                || query.vector.is_some_and(|(_, close)| by_meaning >= close);
            let weight = 1.0
                + IMPORTANCE_WEIGHT * entry.importance
                + RECENCY_WEIGHT * entry.recency(query.now)
                + if is_own(entry) { SAME_TARGET_WEIGHT } else { 0.0 };
            is_close.then(|| Hit { id: entry.id.clone(), score: (by_words + by_meaning) * weight })
        };
        best(candidates.into_iter().filter_map(hit).collect(), most, |a, b| a.score.total_cmp(&b.score))
    }
}

struct Allowance<'a> {
    wanted: &'a Wanted<'a>,
    known: HashMap<u64, bool>,
}

impl Allowance<'_> {
    fn allows(&mut self, entry: &Entry) -> bool {
        *self.known.entry(entry.target_hash).or_insert_with(|| (self.wanted)(entry.kind, entry.target.as_ref()))
    }
}

/// The greatest `most`, the greatest first.
fn best<T>(mut all: Vec<T>, most: usize, order: impl Fn(&T, &T) -> std::cmp::Ordering) -> Vec<T> {
    if all.len() > most {
        all.select_nth_unstable_by(most, |a, b| order(b, a));
        all.truncate(most);
    }
    all.sort_by(|a, b| order(b, a));
    all
}
