//! How logs and tables lie in sled's one tree, so that one batch can change them together.
//!
//! | key | value |
//! | --- | --- |
//! | `e` log sequence | a value: the entry |
//! | `j` log journal 0 sequence | nothing; it lists a journal's entries |
//! | `k` table 0 key | a value |
//! | `p` revision number | the next piece of a long value |
//! | `m` name | a counter: a log's head, a table's size, the last revision, the format |
//!
//! A value is its revision (8 bytes), its number of further pieces (4), and its first piece.

use std::ops::Bound;

use sled::{Batch, IVec, Tree};

use crate::store::{Entry, Log, Page, Result, Sequence, StoreError};

/// sled moves a large page to a file of its own, which it never syncs. Pieces this small keep every page in its log.
const PIECE_BYTES: usize = 32 << 10;
const HEADER_BYTES: usize = 12;
const MAX_READ_BYTES: usize = 8 << 20;

pub const FORMAT: &[u8] = b"mformat";
pub const REVISION: &[u8] = b"mrevision";

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        Self::Unavailable(match error {
            sled::Error::Io(error) => error.to_string(),
            other => other.to_string(),
        })
    }
}

fn tag(log: Log) -> u8 {
    match log {
        Log::Inbox => b'i',
        Log::Sessions => b's',
        Log::Storms => b'w',
    }
}

pub fn head_key(log: Log) -> Vec<u8> {
    [b"mhead.", &[tag(log)][..]].concat()
}

pub fn count_key(table: &str) -> Vec<u8> {
    [b"mcount.", table.as_bytes()].concat()
}

pub fn entry_key(log: Log, sequence: Sequence) -> Vec<u8> {
    [&[b'e', tag(log)][..], &sequence.to_be_bytes()].concat()
}

pub fn journal_key(log: Log, journal: &str, sequence: Sequence) -> Vec<u8> {
    [&[b'j', tag(log)], journal.as_bytes(), &[0], &sequence.to_be_bytes()].concat()
}

pub fn table_key(table: &str, key: &str) -> Vec<u8> {
    [b"k", table.as_bytes(), &[0], key.as_bytes()].concat()
}

fn piece_key(revision: Sequence, number: u32) -> Vec<u8> {
    [&b"p"[..], &revision.to_be_bytes(), &number.to_be_bytes()].concat()
}

/// The number that a key or a counter ends with.
pub fn last_number(bytes: &[u8]) -> u64 {
    bytes.last_chunk().map_or(0, |number| u64::from_be_bytes(*number))
}

pub fn counter(tree: &Tree, key: &[u8]) -> Result<u64> {
    Ok(tree.get(key)?.map_or(0, |value| last_number(&value)))
}

#[derive(Clone, Copy, Default)]
pub struct Header {
    pub revision: Sequence,
    more_pieces: u32,
}

impl Header {
    pub fn of(value: &[u8]) -> Self {
        let revision = value.first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes));
        Self {
            revision,
            more_pieces: value.get(8..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u32::from_be_bytes(*bytes)),
        }
    }

    pub fn write(batch: &mut Batch, key: &[u8], revision: Sequence, data: &[u8]) -> Self {
        let (first, rest) = data.split_at(data.len().min(PIECE_BYTES));
        let more_pieces = rest.len().div_ceil(PIECE_BYTES) as u32;
        batch.insert(key, [&revision.to_be_bytes()[..], &more_pieces.to_be_bytes(), first].concat());
        (0..)
            .zip(rest.chunks(PIECE_BYTES))
            .for_each(|(number, piece)| batch.insert(piece_key(revision, number), piece));
        Self { revision, more_pieces }
    }

    pub fn remove(self, batch: &mut Batch, key: &[u8]) {
        batch.remove(key);
        (0..self.more_pieces).for_each(|number| batch.remove(piece_key(self.revision, number)));
    }
}

/// A value's revision and data. If it is replaced while its pieces are read, the new one is read.
fn read_value(tree: &Tree, key: &[u8], value: IVec) -> Result<Option<(Sequence, Vec<u8>)>> {
    let header = Header::of(&value);
    let mut data = value.get(HEADER_BYTES..).unwrap_or_default().to_vec();
    for number in 0..header.more_pieces {
        let Some(piece) = tree.get(piece_key(header.revision, number))? else {
            return match tree.get(key)? {
                Some(newer) if newer != value => read_value(tree, key, newer),
                Some(_) => Err(StoreError::Unreadable(format!("a piece of revision {} is missing", header.revision))),
                None => Ok(None),
            };
        };
        data.extend_from_slice(&piece);
    }
    Ok(Some((header.revision, data)))
}

/// An entry's data starts with its journal's name.
pub fn entry_data(journal: &str, data: &[u8]) -> Vec<u8> {
    [journal.as_bytes(), &[0], data].concat()
}

pub fn journal_of(value: &[u8]) -> String {
    let name = value.get(HEADER_BYTES..).unwrap_or_default().split(|byte| *byte == 0).next();
    String::from_utf8_lossy(name.unwrap_or_default()).into()
}

fn read_entry(tree: &Tree, key: &[u8], value: IVec) -> Result<Option<Entry>> {
    let name = journal_of(&value);
    Ok(read_value(tree, key, value)?.map(|(_, mut data)| {
        data.drain(..data.len().min(name.len() + 1));
        Entry { sequence: last_number(key), name, data }
    }))
}

pub fn read_log(tree: &Tree, log: Log, after: Sequence, through: Sequence, limit: usize) -> Result<Vec<Entry>> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    if after >= through {
        return Ok(entries);
    }
    for item in tree.range(entry_key(log, after + 1)..=entry_key(log, through)).take(limit) {
        let (key, value) = item?;
        entries.extend(read_entry(tree, &key, value)?.inspect(|entry| bytes += entry.data.len()));
        if bytes > MAX_READ_BYTES {
            break;
        }
    }
    Ok(entries)
}

pub fn journal_sequences(
    tree: &Tree,
    log: Log,
    journal: &str,
    after: Sequence,
) -> impl DoubleEndedIterator<Item = Result<Sequence>> {
    let keys = tree
        .range(journal_key(log, journal, after.saturating_add(1))..=journal_key(log, journal, Sequence::MAX))
        .keys();
    keys.map(|key| Ok(last_number(&key?)))
}

pub fn read_journal(tree: &Tree, log: Log, journal: &str, after: Sequence, through: Sequence) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for sequence in journal_sequences(tree, log, journal, after) {
        let key = entry_key(log, sequence?);
        if let Some(value) = tree.get(&key)?.filter(|_| last_number(&key) <= through) {
            entries.extend(read_entry(tree, &key, value)?);
        }
    }
    Ok(entries)
}

fn read_key(tree: &Tree, table: &str, key: &[u8], value: IVec) -> Result<Option<Entry>> {
    let name = String::from_utf8_lossy(key.get(table.len() + 2..).unwrap_or_default()).into();
    Ok(read_value(tree, key, value)?.map(|(sequence, data)| Entry { sequence, name, data }))
}

pub fn get(tree: &Tree, table: &str, key: &str) -> Result<Option<Entry>> {
    let key = table_key(table, key);
    tree.get(&key)?.map_or(Ok(None), |value| read_key(tree, table, &key, value))
}

pub fn list(tree: &Tree, table: &str, page: &Page) -> Result<Vec<Entry>> {
    let (first, beyond) =
        (Bound::Included(table_key(table, "")), Bound::Excluded([b"k", table.as_bytes(), &[1]].concat()));
    let after = page.after.as_ref().map(|key| Bound::Excluded(table_key(table, key)));
    let items: Box<dyn Iterator<Item = _>> = if page.descending {
        Box::new(tree.range((first, after.unwrap_or(beyond))).rev())
    } else {
        Box::new(tree.range((after.unwrap_or(first), beyond)))
    };
    items
        .take(page.limit)
        .filter_map(|item| {
            item.map_err(Into::into).and_then(|(key, value)| read_key(tree, table, &key, value)).transpose()
        })
        .collect()
}
