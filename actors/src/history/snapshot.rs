//! The stored form of the store and all deciders at one seq.

use std::io::{self, BufReader, BufWriter, Read, Write};

use itertools::Itertools;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::codec::bincode_config;
use super::read_ahead;
use crate::model::{Json, Key, Object, Objects, Seq};
use crate::store::Ledger;

const FORMAT: u32 = 2;

/// `ledger` has every record up to its head, and `memories` every input up to there. What those
/// inputs caused may lie further on in the journal, so a snapshot is written only once that is durable.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub ledger: Ledger,
    pub memories: Vec<StoredMemory>,
}

/// One decider's memory in a snapshot, with the version of the rules that wrote it.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredMemory {
    pub actor: String,
    pub rules: u32,
    pub memory: Json,
}

/// Follows the format's number, and is followed by that many pairs of key and object.
#[derive(Serialize, Deserialize)]
struct Preamble {
    head: Seq,
    microseconds: i64,
    memories: Vec<StoredMemory>,
    objects: u64,
}

impl Snapshot {
    pub fn memory(&self, actor: &str) -> Option<&StoredMemory> {
        self.memories.iter().find(|stored| stored.actor == actor)
    }

    /// The snapshot without a Secret's values or any hidden one.
    pub fn concealed(&self) -> Self {
        let objects = self.ledger.objects().iter().map(|(key, object)| (key.clone(), object.concealed()));
        let conceal =
            |stored: &StoredMemory| StoredMemory { memory: stored.memory.concealed(), ..stored.clone() };
        Self {
            ledger: Ledger::new(objects.collect(), self.ledger.head(), self.ledger.time()),
            memories: self.memories.iter().map(conceal).collect(),
        }
    }

    pub fn write(&self, file: &mut dyn Write) -> io::Result<()> {
        let mut file = BufWriter::new(file);
        let objects = self.ledger.objects();
        let preamble = Preamble {
            head: self.ledger.head(),
            microseconds: self.ledger.time().as_microsecond(),
            memories: self.memories.clone(),
            objects: objects.len() as u64,
        };
        put(&mut file, (FORMAT, preamble))?;
        objects.iter().try_for_each(|pair| put(&mut file, pair))?;
        file.flush()
    }

    pub(super) fn read(file: impl Read + Send) -> Result<Self, String> {
        let mut file = BufReader::with_capacity(1 << 16, file);
        let format: u32 = take(&mut file)?;
        if !(1..=FORMAT).contains(&format) {
            return Err(format!("it is of format {format}, and this release reads formats up to {FORMAT}"));
        }
        let preamble: Preamble = take(&mut file)?;
        let pairs = (0..preamble.objects).map(|_| take::<(Key, Object)>(&mut file));
        let pairs = pairs.take_while_inclusive(Result::is_ok);
        let objects: Objects = read_ahead(pairs, |pairs| pairs.collect::<Result<_, _>>())?;
        // The journal vouches for the content only at its end.
        if io::copy(&mut file, &mut io::sink()).map_err(|cause| cause.to_string())? > 0 {
            return Err("bytes follow its end".into());
        }
        let time = Timestamp::from_microsecond(preamble.microseconds).map_err(|cause| cause.to_string())?;
        Ok(Self { ledger: Ledger::new(objects, preamble.head, time), memories: preamble.memories })
    }
}

fn put(file: &mut impl Write, value: impl Serialize) -> io::Result<()> {
    match bincode::serde::encode_into_std_write(value, file, bincode_config()) {
        Ok(_) => Ok(()),
        Err(bincode::error::EncodeError::Io { inner, .. }) => Err(inner),
        Err(other) => Err(io::Error::other(other.to_string())),
    }
}

fn take<T: DeserializeOwned>(file: &mut impl Read) -> Result<T, String> {
    bincode::serde::decode_from_std_read(file, bincode_config()).map_err(|cause| match cause {
        bincode::error::DecodeError::Io { inner, .. } => inner.to_string(),
        other => other.to_string(),
    })
}
