//! An object that is deleted and made again, as by `kubectl replace --force`, has in effect been edited.

use jiff::{SignedDuration, Timestamp};
use reckon_actors::history::{self, History, Term};
use reckon_actors::model::{Entry, Fact, Header, Record};
use reckon_journal::Order;

/// Time enough to edit a file between `kubectl delete` and `kubectl apply`.
const MAX_ABSENCE: SignedDuration = SignedDuration::from_mins(5);

/// The deletion that the creation `record` makes up for.
pub(crate) fn deletion_before(
    history: &History,
    header: &Header,
    record: &Record,
) -> history::Result<Option<Entry>> {
    let Fact::Put { key, object: new, previous: None, .. } = &record.fact else { return Ok(None) };
    let earliest = header.time.checked_sub(MAX_ABSENCE).unwrap_or(Timestamp::MIN);
    let lately = history.log().seq_at(earliest)?.unwrap_or_default().next()..=record.seq.previous();
    let Some(deletion) = history.find(Term::Object(key), lately, Order::NewestFirst).next().transpose()?
    else {
        return Ok(None);
    };
    let old = history.displaced(&deletion.record)?;
    let can_be_compared = old.is_some_and(|old| !old.content_is_unknown() && !new.content_is_unknown());
    Ok(can_be_compared.then_some(deletion))
}
