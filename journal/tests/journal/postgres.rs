//! What the journal in PostgreSQL promises beyond the contract: fencing, and commits that are settled.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use reckon_journal::{Error, Journal, Log, Postgres, Query, Seq};

use crate::contract::{Medium, answers_as_written};
use crate::postgres_server::{Server, url};
use crate::support::{Author, everything, read_snapshot, snapshot};

fn follower(url: &str) -> Postgres {
    Postgres::open(&url.parse().unwrap()).unwrap()
}

fn leader(url: &str) -> Postgres {
    let journal = follower(url);
    journal.claim(&journal.look().unwrap(), "a test").unwrap().unwrap();
    journal
}

impl Medium for Server {
    fn open(&self) -> Arc<dyn Journal> {
        Arc::new(leader(&self.url()))
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_the_newest_claim_can_write_anything() {
    let server = Server::start();
    let mut author = Author::new(20);
    let (old, onlooker) = (leader(&server.url()), follower(&server.url()));
    let head = author.write(&old, 3);
    snapshot(&old, head);
    let seen = onlooker.look().unwrap();
    let next = author.commit();
    assert!(matches!(onlooker.append(&next), Err(Error::NotLeader)));

    let new = leader(&server.url());
    assert_eq!(onlooker.claim(&seen, "too late").unwrap(), None);
    // Those that tell `old` that it is deposed come last, so that it is the database that refuses.
    let writes = [
        old.beat(),
        old.store_secret("key", b"old"),
        old.write_snapshot(head, &mut |file| file.write_all(b"old")),
        old.remove_snapshot(head),
        old.resign(),
        old.append(&next),
        old.trim(head),
    ];
    assert!(writes.iter().all(|write| matches!(write, Err(Error::NotLeader))), "{writes:?}");

    new.append(&next).unwrap();
    assert_eq!((new.secret("key").unwrap(), new.snapshots().unwrap()), (None, vec![head]));
    old.look().unwrap();
    answers_as_written(&old, &mut author, Seq::ZERO);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn of_processes_that_start_together_one_gets_the_claim() {
    let server = Server::start();
    let together = std::sync::Barrier::new(6);
    let start = || {
        let journal = follower(&server.url());
        let seen = journal.look().unwrap();
        together.wait();
        journal.claim(&seen, "a test").unwrap()
    };
    let claims = thread::scope(|scope| [(); 6].map(|()| scope.spawn(start)).map(|it| it.join().unwrap()));
    assert_eq!(Vec::from_iter(claims.into_iter().flatten()), [1]);
}

/// What happens to the next message in one direction: this runs, and the connection is cut.
type Cut = Arc<Mutex<Option<Box<dyn FnOnce() + Send>>>>;

/// A relay to the server that can lose a request or a reply.
struct Relay {
    port: u16,
    request: Cut,
    reply: Cut,
}

impl Relay {
    fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = server.port;
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            request: Cut::default(),
            reply: Cut::default(),
        };
        let request = relay.request.clone();
        let reply = relay.reply.clone();
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let server = TcpStream::connect(("127.0.0.1", target)).unwrap();
                for (from, to, cut) in [(&client, &server, &request), (&server, &client, &reply)] {
                    let from = from.try_clone().unwrap();
                    let to = to.try_clone().unwrap();
                    let cut = cut.clone();
                    thread::spawn(move || Self::carry(from, to, &cut));
                }
            }
        });
        relay
    }

    fn carry(mut from: TcpStream, mut to: TcpStream, cut: &Cut) -> io::Result<()> {
        let mut buffer = [0; 1 << 16];
        while let length @ 1.. = from.read(&mut buffer)? {
            if let Some(meanwhile) = cut.lock().take() {
                meanwhile();
                break;
            }
            to.write_all(&buffer[..length])?;
        }
        to.shutdown(Shutdown::Both).and(from.shutdown(Shutdown::Both))
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_without_an_answer_is_settled_by_the_journal() {
    let server = Server::start();
    let mut author = Author::new(21);
    let relay = Relay::to(&server);
    for (reaches_the_server, is_deposed) in [(true, false), (false, false), (true, true), (false, true)] {
        let journal = leader(&url(relay.port));
        // The first commit prepares the statement, so that the next message is a commit itself.
        author.write(&journal, 1);
        let cut = if reaches_the_server { &relay.reply } else { &relay.request };
        let direct = server.url();
        *cut.lock() = Some(Box::new(move || drop(is_deposed.then(|| leader(&direct)))));

        let commit = author.commit();
        let appended = journal.append(&commit);
        assert!(cut.lock().is_none());
        if is_deposed && !reaches_the_server {
            assert!(matches!(appended, Err(Error::NotLeader)), "{appended:?}");
            leader(&server.url()).append(&commit).unwrap();
        } else {
            appended.unwrap();
        }
        assert!(everything(&follower(&server.url())).unwrap() == author.written);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn writes_and_reads_wait_for_a_database_that_restarts() {
    let mut server = Server::start_with("synchronous_commit = off", &[]);
    let mut author = Author::new(22);
    let journal = leader(&server.url());
    author.write(&journal, 30);
    let before = author.written.clone();
    let reading = journal.read(Query::oldest_first(Seq::ZERO..=Seq::MAX));
    server.crash();
    assert!(matches!(journal.look(), Err(Error::Unavailable { .. })));
    thread::scope(|scope| {
        scope.spawn(|| author.write(&journal, 3));
        scope.spawn(|| assert!(reading.map(Result::unwrap).eq(before)));
        server.resume();
    });
    answers_as_written(&follower(&server.url()), &mut author, Seq::ZERO);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_primary_is_left_for_the_promoted_standby() {
    let primary = Server::start();
    let standby = primary.synchronous_standby();
    let mut author = Author::new(25);
    let journal =
        leader(&primary.url().replace("/postgres?", &format!(",127.0.0.1:{}/postgres?", standby.port)));
    author.write(&journal, 3);
    answers_as_written(&journal, &mut author, Seq::ZERO);

    primary.freeze();
    let silence = journal.look().unwrap_err().to_string();
    assert!(silence.contains("got no answer") && silence.contains("does not allow writes"), "{silence}");
    standby.sql("SELECT pg_promote()");
    author.write(&journal, 3);
    answers_as_written(&journal, &mut author, Seq::ZERO);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_is_acknowledged_only_once_the_standby_has_it_even_if_its_wait_is_cancelled() {
    const WAITING: &str = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let primary = Server::start();
    let mut standby = primary.synchronous_standby();
    let mut author = Author::new(26);
    let journal = leader(&primary.url());
    standby.crash();
    thread::scope(|scope| {
        let commit = scope.spawn(|| author.write(&journal, 1));
        let mut cancelled = "0".to_owned();
        for end_wait in ["pg_cancel_backend", "pg_cancel_backend", "pg_terminate_backend"] {
            cancelled = primary.wait_for(&format!("{WAITING} AND pid <> {cancelled}"));
            primary.sql(&format!("SELECT {end_wait}({cancelled})"));
        }
        let waiting = primary.wait_for(&format!("{WAITING} AND pid <> {cancelled}"));
        // A statement that is only slow is not given up and sent again.
        primary.wait_for(&format!("{WAITING} AND pid = {waiting} AND now() - query_start > '7s'"));
        assert_eq!(primary.sql("SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"), "");
        assert!(!commit.is_finished());
        standby.resume();
    });
    standby.sql("SELECT pg_promote()");
    assert!(everything(&follower(&standby.url())).unwrap() == author.written);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_statement_timeout_does_not_keep_a_slow_commit_from_being_stored() {
    let server = Server::start();
    drop(leader(&server.url()));
    server.sql(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END';
         CREATE TRIGGER slow AFTER INSERT ON reckon_frames EXECUTE FUNCTION slow();
         ALTER ROLE reckon SET statement_timeout = '500ms'",
    );
    let mut author = Author::new(27);
    let journal = leader(&server.url());
    author.write(&journal, 1);
    assert!(everything(&journal).unwrap() == author.written);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_pooler_works_in_session_mode_and_is_named_in_transaction_mode() {
    let server = Server::start();
    let [of_sessions, of_transactions] = ["session", "transaction"].map(|mode| server.pooler(mode));
    Author::new(28).write(&leader(&of_sessions.url()), 3);
    let refusal = Postgres::open(&of_transactions.url().parse().unwrap()).err().unwrap().to_string();
    assert!(refusal.contains("a pooler in transaction mode"), "{refusal}");
}

/// Runs `script` with the recipes of PostgreSQL's manual as shell functions, in a new folder.
fn certificates(script: &str) -> tempfile::TempDir {
    const RECIPES: &str = r#"
        key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        own() { openssl req -new -x509 $key -out $1.crt -keyout $1.key -subj "/CN=$2"; }
        signed() {
            openssl req -new $key -keyout $1.key -subj "/CN=$2" |
                openssl x509 -req -days ${4:-1} -CA $3.crt -CAkey $3.key -CAcreateserial -out $1.crt
        }"#;
    let folder = tempfile::tempdir().unwrap();
    let made =
        Command::new("sh").args(["-ec", &format!("{RECIPES}\n{script}")]).current_dir(&folder).output();
    assert!(made.as_ref().unwrap().status.success(), "{made:?}");
    folder
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn certificates_made_as_the_manual_says_are_taken_and_still_verified() {
    let folder = certificates(
        "own root root; own impostor root; own alone 127.0.0.1
         signed server 127.0.0.1 root; signed other db.example root; signed expired 127.0.0.1 root -1
         signed client reckon root",
    );
    let read = |name: String| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let server = |name: &str, settings: &str| {
        let [certificate, key, root] =
            [format!("{name}.crt"), format!("{name}.key"), "root.crt".into()].map(read);
        let files = [("server.crt", &*certificate), ("server.key", &*key), ("root.crt", &*root)];
        Server::start_with(&format!("ssl = on\nssl_ca_file = 'root.crt'\n{settings}"), &files)
    };
    let open = |server: &Server, options: &str| {
        let options = options.replace("DIR", folder.path().to_str().unwrap());
        let database = server.url().replace("sslmode=disable", &options).parse().unwrap();
        Postgres::open(&database).map_err(|error| error.to_string())
    };
    let refusal = |server: &Server, options: &str| open(server, options).err().unwrap();

    let alone = server("alone", "");
    open(&alone, "sslrootcert=DIR/alone.crt").unwrap();
    assert!(refusal(&alone, "sslrootcert=DIR/root.crt").contains("invalid peer certificate"));

    let signed = server("server", "ssl_max_protocol_version = 'TLSv1.2'");
    assert!(refusal(&signed, "sslmode=verify-ca&sslrootcert=DIR/impostor.crt").contains("invalid peer"));
    assert!(refusal(&signed, "sslrootcert=DIR/root.crt&ssl_min_protocol_version=TLSv1.3").contains("TLS"));
    let _journal =
        open(&signed, "sslrootcert=DIR/root.crt&sslcert=DIR/client.crt&sslkey=DIR/client.key").unwrap();
    assert_eq!(signed.sql("SELECT DISTINCT client_dn FROM pg_stat_ssl WHERE ssl"), "/CN=reckon");

    let other = server("other", "");
    assert!(refusal(&other, "sslrootcert=DIR/root.crt").contains("NotValidForName"));
    open(&other, "sslmode=verify-ca&sslrootcert=DIR/root.crt").unwrap();

    let _journal = open(&other, "sslmode=prefer&application_name=any").unwrap();
    let encrypted = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'any'";
    assert_eq!(other.sql(encrypted), "t");
    let _journal =
        open(&other, "sslmode=prefer&ssl_max_protocol_version=TLSv1.2&application_name=old").unwrap();
    let version = "SELECT DISTINCT version FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'old'";
    assert_eq!(other.sql(version), "TLSv1.2");
    assert!(refusal(&other, "sslmode=prefer&sslrootcert=DIR/impostor.crt").contains("TLS"));
    open(&Server::start(), "sslmode=allow").unwrap();

    assert!(refusal(&server("expired", ""), "sslrootcert=DIR/root.crt").contains("xpired"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_has_gone_back_is_noticed() {
    let server = Server::start();
    let mut author = Author::new(23);
    let (journal, onlooker) = (leader(&server.url()), follower(&server.url()));
    let kept = author.write(&journal, 3);
    server.sql("CREATE TABLE backup AS TABLE reckon_head");
    author.write(&journal, 3);
    onlooker.look().unwrap();
    server.sql(&format!(
        "DELETE FROM reckon_frames WHERE last > {kept}; DELETE FROM reckon_tags WHERE frame > {kept};
         DELETE FROM reckon_head; INSERT INTO reckon_head TABLE backup"
    ));
    let is_loss = |error: Error| error.to_string().contains("has lost commits");
    assert!(is_loss(journal.append(&author.commit()).unwrap_err()));

    // Also once another history has grown past the lost one.
    author.write(&leader(&server.url()), 10);
    assert!(is_loss(onlooker.look().unwrap_err()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn damaged_and_missing_rows_are_errors_and_a_newer_format_is_refused() {
    let server = Server::start();
    let mut author = Author::new(24);
    let journal = leader(&server.url());
    let [first, middle, _, head] = [1, 4, 4, 1].map(|commits| author.write(&journal, commits));
    snapshot(&journal, head);
    server.sql("CREATE TABLE backup AS TABLE reckon_frames");
    for last in [first, middle, head] {
        for damage in [
            "DELETE FROM reckon_frames",
            "UPDATE reckon_frames SET content = set_byte(content, 20, get_byte(content, 20) # 1)",
            "UPDATE reckon_frames SET hash = sha256(hash)",
        ] {
            server.sql(&format!("{damage} WHERE last = {last}"));
            for query in [Query::oldest_first, Query::newest_first].map(|order| order(Seq::ZERO..=Seq::MAX)) {
                let error = journal.read(query).find_map(Result::err);
                assert!(matches!(error, Some(Error::Damaged { seqs: Some(_), .. })), "{damage}: {error:?}");
            }
            server.sql("DELETE FROM reckon_frames; INSERT INTO reckon_frames TABLE backup");
        }
    }
    server.sql("UPDATE reckon_chunks SET content = set_byte(content, 12, get_byte(content, 12) # 1)");
    assert!(read_snapshot(&journal, head).unwrap_err().contains("is damaged"));

    server.sql("UPDATE reckon_head SET format = 3");
    assert!(matches!(Postgres::open(journal.database()), Err(Error::NewerFormat { found: 3, .. })));
}
