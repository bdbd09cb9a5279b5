//! Why an alert has no session.

use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    pub kind: ReasonKind,
    pub words: String,
    /// When it stops holding, if that is known.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReasonKind {
    Unreadable,
    AlreadyResolved,
    Monitoring,
    Ignored,
    NoPlaybook,
    OutsideInventory,
    Maintenance,
    Silenced,
    Storm,
    Limit,
}

impl ReasonKind {
    pub const ALL: [Self; 10] = [
        Self::Unreadable,
        Self::AlreadyResolved,
        Self::Monitoring,
        Self::Ignored,
        Self::NoPlaybook,
        Self::OutsideInventory,
        Self::Maintenance,
        Self::Silenced,
        Self::Storm,
        Self::Limit,
    ];

    pub fn because(self, words: impl Into<String>) -> Reason {
        Reason { kind: self, words: words.into(), until: None }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::AlreadyResolved => "already_resolved",
            Self::Monitoring => "monitoring",
            Self::Ignored => "ignored",
            Self::NoPlaybook => "no_playbook",
            Self::OutsideInventory => "outside_inventory",
            Self::Maintenance => "maintenance",
            Self::Silenced => "silenced",
            Self::Storm => "storm",
            Self::Limit => "limit",
        }
    }
}
