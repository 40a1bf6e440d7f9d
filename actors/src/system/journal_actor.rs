//! The actor that makes transactions durable.

use std::sync::Arc;
use std::time::Instant;

use actix::{Actor, Context, Handler, Recipient};
use reckon_journal::Journal;

use super::messages::{Commit, Committed, Observer, Report};
use super::status::{ActorStatus, Work};
use crate::history;

pub(super) struct JournalActor {
    pub journal: Arc<dyn Journal>,
    pub store: Recipient<Committed>,
    pub work: Work,
    pub observer: Option<Observer>,
}

impl Actor for JournalActor {
    type Context = Context<Self>;
}

impl Handler<Commit> for JournalActor {
    type Result = ();

    fn handle(&mut self, Commit(transactions): Commit, _: &mut Context<Self>) {
        let began = Instant::now();
        let appended = self
            .journal
            .append_from(&mut transactions.iter().flat_map(|transaction| history::encode(transaction)));
        let records = transactions.iter().map(|transaction| transaction.records.len()).sum();
        tracing::trace!(transactions = transactions.len(), records, "committed");
        self.work.add(transactions.len(), records, began);
        if let Some(Observer(observe)) = &self.observer {
            observe(transactions.len(), began.elapsed());
        }
        self.store.do_send(Committed(appended));
    }
}

impl Handler<Observer> for JournalActor {
    type Result = ();

    fn handle(&mut self, observer: Observer, _: &mut Context<Self>) {
        self.observer = Some(observer);
    }
}

impl Handler<Report> for JournalActor {
    type Result = ();

    fn handle(&mut self, Report(reply): Report, _: &mut Context<Self>) {
        let _ = reply.send(ActorStatus::running("journal", self.journal.extent().head, self.work));
    }
}

impl Drop for JournalActor {
    fn drop(&mut self) {
        // actix swallows a handler's panic, and the store would wait for ever.
        if std::thread::panicking() {
            let panicked = reckon_journal::Error::Refused("the journal actor panicked".into());
            self.store.do_send(Committed(Err(panicked)));
        }
    }
}
