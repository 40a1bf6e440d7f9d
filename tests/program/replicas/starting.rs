//! Reaching the database, and refusing to serve what cannot be trusted.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::postgres_server::{PASSWORD, url};
use super::*;
use crate::api_client::{CONFIG_MAPS, config_map};
use crate::support::Run;

#[track_caller]
fn refusal(reckon: &Reckon, url: &str) -> String {
    let run = reckon.run(&["serve", "--listen", "127.0.0.1:0", "--journal", url]);
    assert!(!format!("{run:?}").contains(PASSWORD), "{run:?}");
    run.error()
}

#[test]
fn mistakes_are_named_before_any_database_is_asked() {
    let reckon = Reckon::new();
    let url = url(1);
    assert!(refusal(&reckon, &url.replace("postgres://", "postgress://")).contains("must start with"));
    assert!(refusal(&reckon, &url.replace("disable", "disabled")).contains("prefer or disable"));
    assert_eq!(reckon.run(&["serve", "--journal", &url, "--import", "x"]).code, 2);
    assert_eq!(reckon.run(&["serve", "--journal", &url, "--advertise", "host"]).code, 2);
    let help = Run::of(reckon.command(&["serve", "--help"]).env("RECKON_JOURNAL", &url)).ok();
    assert!(help.contains("RECKON_JOURNAL") && !help.contains(PASSWORD));

    reckon.import(config_map("a", "1"));
    assert!(refusal(&reckon, &url).contains("holds a history of its own"));
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(DnType::CommonName, "a test's authority");
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_the_default_and_the_server_is_verified() {
    let issuer = authority();
    let key = KeyPair::generate().unwrap();
    let reckon = Reckon::new();
    let certificate =
        CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &issuer).unwrap();
    let files = [("server.crt", &*certificate.pem()), ("server.key", &*key.serialize_pem())];
    let mut server = Server::start_with("ssl = on", &files);
    reckon.file("right.pem", issuer.pem());
    reckon.file("wrong.pem", authority().pem());
    let plain = server.url();
    let with = |options: &str| plain.replace("sslmode=disable", options);

    for untrusted in ["", "sslmode=require", "sslrootcert=wrong.pem"] {
        let refusal = refusal(&reckon, &with(untrusted));
        assert!(
            refusal.contains("invalid peer certificate") && refusal.contains("sslrootcert="),
            "{refusal}"
        );
    }
    let trusted = with("sslmode=verify-full&sslrootcert=right.pem");
    assert!(refusal(&reckon, &trusted.replace("reckon:", "nobody:")).contains("authentication failed"));

    let daemon = reckon.serve(&["--journal", &trusted]);
    let encrypted = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'reckon'";
    assert_eq!(server.sql(encrypted), "t");
    let log = daemon.log();
    assert!(daemon.stop().success() && !log.contains(PASSWORD));

    // A stopped replica's directory must not pass for an empty history.
    for command in [&["get", "namespaces"][..], &["gateways", "take"], &["serve", "--listen", "127.0.0.1:0"]]
    {
        let refusal = reckon.run(command).error();
        assert!(refusal.contains("belongs to a replica of postgres://127.0.0.1"), "{refusal}");
    }
    server.crash();
    assert!(refusal(&reckon, &trusted).contains("is unavailable"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_stop_when_the_database_has_lost_commits() {
    let server = Server::start();
    let (leader, follower) = leader_and_follower(&server);
    server.sql("CREATE TABLE backup AS TABLE reckon_head");
    leader.api.create(CONFIG_MAPS, config_map("lost", "1"));
    follower.api.get(CONFIG_MAPS);
    server.sql(
        "UPDATE reckon_head SET (version, head, hash) = (SELECT version, head, hash FROM backup);
         DELETE FROM reckon_frames WHERE last > (SELECT head FROM backup)",
    );
    for replica in [leader, follower] {
        assert!(replica.failure().contains("has lost commits"));
    }
}
