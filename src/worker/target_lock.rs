//! One change at a time on a target, from its intent through its check and undo.
//!
//! The key names the last change to claim the target. That change's own journal says whether it still holds it, so
//! there is nothing to release, and no crash can leave a target locked.

use jiff::Timestamp;

use super::Workers;
use crate::{
    alert::Target,
    session::{ApprovalId, Change, Session},
    store::{Expect, Result, Sequence, StoreError, Table},
    text,
};

const HOLDERS: Table<ApprovalId> = Table::new("target-lock");

/// Alerts with no target have nothing in common unless they have one name.
fn key(session: &Session) -> String {
    match (&session.target, session.cases.first()) {
        (Target::None, Some(case)) => format!("none/{}", text::digest(case.opening.alert.name())),
        (target, _) => target.to_string(),
    }
}

impl Workers {
    /// What is in the way, if the claim fails.
    pub(super) async fn claim_target(&self, session: &Session, change: &Change) -> Result<Option<String>> {
        loop {
            let (holder, revision) = self.target_holder(session, change).await?;
            if let Some(holder) = holder {
                return Ok(Some(format!("the change {holder} is still at work on this target")));
            }
            let claim = session.approval_id(change);
            match HOLDERS.set(&*self.store, &key(session), Expect::At(revision), Some(&claim)).await {
                Err(StoreError::Conflict) => {}
                claimed => return claimed.map(|()| None),
            }
        }
    }

    /// Another change that holds the target now, and the key's revision.
    pub(super) async fn target_holder(
        &self,
        session: &Session,
        change: &Change,
    ) -> Result<(Option<ApprovalId>, Sequence)> {
        let (holder, revision) = HOLDERS.get_with_revision(&*self.store, &key(session)).await?;
        let Some(holder) = holder.filter(|holder| *holder != session.approval_id(change)) else {
            return Ok((None, revision));
        };
        let other = self.sessions.load(&holder.session).await?;
        let at_work = other.is_some_and(|other| {
            other.change(holder.change).is_some_and(|change| change.occupies_target(Timestamp::now()))
        });
        Ok((at_work.then_some(holder), revision))
    }
}
