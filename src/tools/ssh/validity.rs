//! Whether a certificate is in force.

use std::fmt;

use jiff::Timestamp;
use russh::keys::Certificate;

/// In seconds since 1970, as certificates count.
#[derive(Clone, Copy, Debug)]
pub enum Lapse {
    Expired(u64),
    NotYetValid(u64),
}

pub fn in_force(certificate: &Certificate, now: Timestamp) -> Result<(), Lapse> {
    let now = u64::try_from(now.as_second()).unwrap_or(0);
    if now < certificate.valid_after() {
        Err(Lapse::NotYetValid(certificate.valid_after()))
    } else if now >= certificate.valid_before() {
        Err(Lapse::Expired(certificate.valid_before()))
    } else {
        Ok(())
    }
}

impl fmt::Display for Lapse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (words, seconds) = match *self {
            Self::Expired(seconds) => ("expired at", seconds),
            Self::NotYetValid(seconds) => ("is not valid until", seconds),
        };
        let time = i64::try_from(seconds).ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
        write!(f, "{words} {:.0}", time.unwrap_or(Timestamp::MAX))
    }
}
