//! The writes and decisions of one stretch of history, as a few numbers each, and the texts that they share.

use std::fmt;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;
use reckon_actors::decider::{Decider, Dependency, MAX_CAUSES};
use reckon_actors::deciders::gateways::ChangeType;
use reckon_actors::deciders::workloads::Workloads;
use reckon_actors::model::{Decided, Fact, Header, Key, Seq, Source};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::churn::Class;
use super::scale::Scale;
use crate::debugger::author::describe;
use crate::debugger::event::{Action, sender};

/// Some inputs in a row, with all that they caused, however late that was decided.
#[derive(Clone)]
pub(super) struct Chunk {
    pub marks: Arc<Marks>,
    pub texts: Arc<Texts>,
}

/// All that counting needs.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Marks {
    pub inputs: Vec<Input>,
    /// The lane of inputs, and then each decider's. Each is in the order of the inputs.
    pub lanes: Vec<Vec<Mark>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Texts {
    #[serde(serialize_with = "as_list", deserialize_with = "from_list")]
    pub senders: IndexSet<Sender>,
    #[serde(serialize_with = "as_list", deserialize_with = "from_list")]
    pub subjects: IndexSet<Subject>,
}

/// An input transaction.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Input {
    pub seq: Seq,
    /// Microseconds since the epoch.
    pub time: i64,
    pub sender: u32,
    has_several_records: bool,
}

/// A record. A decision is placed at the input that caused it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Mark {
    pub seq: Seq,
    pub input: u32,
    pub subject: u32,
    pub class: Class,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Sender {
    pub user: Option<String>,
    pub sentence: String,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Subject {
    Write(Key, Action),
    Decision {
        about: Key,
        summary: String,
        /// Which of its transaction's writes led to it. Empty if any of them may have.
        causes: Box<[Key]>,
    },
    /// A write of unknown result, or one that was refused.
    Request(Key, String),
    Gap(String),
    Note(String),
}

impl Chunk {
    pub fn new(lanes: usize) -> Self {
        let marks = Marks { inputs: Vec::new(), lanes: vec![Vec::new(); lanes] };
        Self { marks: Arc::new(marks), texts: Arc::default() }
    }

    pub fn subject(&self, mark: &Mark) -> &Subject {
        &self.texts.subjects[mark.subject as usize]
    }

    pub fn sender(&self, input: u32) -> &Sender {
        &self.texts.senders[self.marks.inputs[input as usize].sender as usize]
    }

    pub fn add_input_record(&mut self, header: &Header, seq: Seq, fact: &Fact) {
        let marks = Arc::make_mut(&mut self.marks);
        let texts = Arc::make_mut(&mut self.texts);
        if marks.inputs.last().is_none_or(|input| input.seq != header.last) {
            marks.inputs.push(Input {
                seq: header.last,
                time: header.time.as_microsecond(),
                sender: texts.senders.insert_full(Sender::of(header.source.clone())).0 as u32,
                has_several_records: header.first != header.last,
            });
        }
        if let Some(subject) = Subject::of_input(fact) {
            let subject = texts.subjects.insert_full(subject).0 as u32;
            let class = Class::at_first_sight(&header.source, fact);
            marks.lanes[0].push(Mark { seq, input: marks.inputs.len() as u32 - 1, subject, class });
        }
    }

    /// `input` is the position of its cause.
    pub fn add_decision(&mut self, lane: usize, actor: &str, input: u32, seq: Seq, decided: Decided) {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Fields {
            caused_by: Vec<Dependency>,
            change: Option<ChangeType>,
        }
        let Decided { about, summary, fields, .. } = decided;
        let Fields { caused_by, change } = fields.parse().unwrap_or_default();
        // A list that is as long as it may be has perhaps been cut.
        let is_telling =
            self.marks.inputs[input as usize].has_several_records && caused_by.len() < MAX_CAUSES;
        let causes = if actor == Workloads::NAME {
            // Its input may only have told the time, so no other object is taken for its cause.
            [about.clone()].into()
        } else {
            caused_by.into_iter().filter(|_| is_telling).map(|cause| cause.object).collect()
        };
        let subjects = &mut Arc::make_mut(&mut self.texts).subjects;
        let subject = subjects.insert_full(Subject::Decision { about, summary, causes }).0 as u32;
        let class = if change == Some(ChangeType::Endpoints) { Class::Churn } else { Class::Intent };
        Arc::make_mut(&mut self.marks).lanes[lane].push(Mark { seq, input, subject, class });
    }
}

impl Marks {
    pub fn time_of(&self, mark: &Mark) -> i64 {
        self.inputs[mark.input as usize].time
    }

    /// How many inputs there are up to `seq`, or in all.
    pub fn inputs_up_to(&self, seq: Option<Seq>) -> u32 {
        self.inputs.partition_point(|input| seq.is_none_or(|seq| input.seq <= seq)) as u32
    }

    /// The positions of a lane's marks that lie within `scale`, and belong to the first `seen` inputs.
    pub fn visible(&self, lane: usize, scale: Scale, seen: u32) -> Range<usize> {
        let marks = &self.lanes[lane];
        let end = marks.partition_point(|mark| mark.input < seen && self.time_of(mark) <= scale.until);
        marks[..end].partition_point(|mark| self.time_of(mark) < scale.from)..end
    }
}

fn as_list<T: Serialize, S: Serializer>(set: &IndexSet<T>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(set)
}

fn from_list<'de, T: Deserialize<'de> + Eq + Hash, D: Deserializer<'de>>(
    list: D,
) -> Result<IndexSet<T>, D::Error> {
    Vec::deserialize(list).map(IndexSet::from_iter)
}

impl Sender {
    /// Leaves out the line of an audit log, which would make each event a sender of its own.
    fn of(mut source: Source) -> Self {
        if let Source::Stream { file, .. } = &mut source
            && let Some((name, line)) = file.rsplit_once(':')
            && line.parse::<u64>().is_ok()
        {
            file.truncate(name.len());
        }
        Self { user: source.user().map(str::to_owned), sentence: sender(&source) }
    }
}

impl Subject {
    fn of_input(fact: &Fact) -> Option<Self> {
        Some(match fact {
            Fact::Put { key, previous: None, .. } => Self::Write(key.clone(), Action::Created),
            Fact::Put { key, .. } => Self::Write(key.clone(), Action::Updated),
            Fact::Delete { key, .. } => Self::Write(key.clone(), Action::Deleted),
            Fact::Command { actor, .. } => Self::Note(format!("a command to {actor}")),
            Fact::Gap(gap) => Self::Gap(format!("a gap in the recording: {}", gap.reason)),
            Fact::Upgraded(it) => Self::Note(format!("{} follows rules {}", it.actor, it.rules)),
            Fact::Audited(request) => Self::Request(request.key.clone(), describe(request)),
            Fact::Decision(_) | Fact::Answer(_) | Fact::Warning(_) | Fact::Attributed(_) => return None,
        })
    }

    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::Write(key, _) | Self::Decision { about: key, .. } | Self::Request(key, _) => Some(key),
            Self::Gap(_) | Self::Note(_) => None,
        }
    }

    pub fn action(&self) -> Option<Action> {
        match self {
            Self::Write(_, action) => Some(*action),
            _ => None,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(key, _) => key.fmt(f),
            Self::Decision { summary: text, .. }
            | Self::Request(_, text)
            | Self::Gap(text)
            | Self::Note(text) => text.fmt(f),
        }
    }
}
