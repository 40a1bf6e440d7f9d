//! Where a database is, and how to trust it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustls::ProtocolVersion;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::session::explain;
use super::tls;
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection whose other end has vanished is given up after about this long.
const DEAD_PEER_TIMEOUT: Duration = Duration::from_secs(8);
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// libpq's options that cannot matter here: text is UTF-8, TLS is uncompressed, there is no GSSAPI, and only a
/// primary will do.
const IGNORED_OPTIONS: [&str; 8] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "sslcompression",
    "sslsni",
    "target_session_attrs",
];

/// A parsed `postgres://` URL. Neither it nor an error about it ever shows the password.
#[derive(Clone)]
pub struct Database {
    /// One for each host, and at least one.
    pub(super) hosts: Vec<Config>,
    pub(super) tls: MakeRustlsConnect,
}

impl Database {
    /// Uses `password` unless the URL has one.
    pub fn or_password(mut self, password: Option<String>) -> Self {
        for host in self.hosts.iter_mut().filter(|host| host.get_password().is_none()) {
            password.iter().for_each(|password| _ = host.password(password));
        }
        self
    }
}

impl FromStr for Database {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(unusable("it must start with postgres://"));
        }
        // Otherwise the rest of a password would be taken for the host, and shown.
        if url.matches('@').count() > 1 {
            return Err(unusable("write each @ but the one before the host as %40"));
        }
        let (credentials, rest) = url.split_at(url.find('@').unwrap_or(0));
        if credentials.split_once('?').is_some_and(|(_, options)| options.contains('=')) {
            return Err(unusable("write an @ in an option as %40, and a ? in a password as %3F"));
        }
        let (location, options) = rest.split_once('?').unwrap_or((rest, ""));

        let options = Options::parse(options)?;
        let all: Config = format!("{credentials}{location}?{}", options.others.join("&"))
            .parse()
            .map_err(|error| unusable(explain(&error)))?;
        let addresses = all.get_hostaddrs();
        let names = match all.get_hosts() {
            [] => addresses.iter().map(|address| Host::Tcp(address.to_string())).collect(),
            names => names.to_vec(),
        };
        if names.is_empty() {
            return Err(unusable("it names no host"));
        }
        let ports = match all.get_ports() {
            [] => &[DEFAULT_PORT],
            // `port=` replaces the ports before the path.
            both if both.len() > names.len() => &both[both.len() - options.port_count..],
            ports => ports,
        };
        if ![1, names.len()].contains(&ports.len()) || ![0, names.len()].contains(&addresses.len()) {
            return Err(unusable("it does not have as many ports or addresses as hosts"));
        }
        let hosts = names.iter().zip(ports.iter().cycle()).enumerate().map(|(index, (name, &port))| {
            let mut one = one_host(&all, name, options.tls.mode);
            addresses.get(index).map(|address| one.hostaddr(*address));
            one.port(port);
            one
        });
        Ok(Self {
            hosts: hosts.collect(),
            tls: MakeRustlsConnect::new(options.tls.config().map_err(unusable)?),
        })
    }
}

/// The part of a URL after `?`, as libpq reads it.
#[derive(Default)]
struct Options {
    tls: tls::Options,
    /// Those that are left to tokio-postgres, as it spells them.
    others: Vec<String>,
    /// How many ports they name.
    port_count: usize,
}

impl Options {
    fn parse(query: &str) -> Result<Self> {
        let mut options = Self::default();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option
                .split_once('=')
                .ok_or_else(|| unusable("each option must have the form name=value"))?;
            options.set(name, value)?;
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let Self { tls, others, port_count } = self;
        let decoded = percent_decode_str(value).decode_utf8_lossy();
        match (name, &*decoded) {
            ("sslmode", "disable") => tls.mode = tls::Mode::Disable,
            ("sslmode", "allow" | "prefer") => tls.mode = tls::Mode::Prefer,
            ("sslmode", "verify-ca") => tls.mode = tls::Mode::VerifyCa,
            ("sslmode", "require" | "verify-full") => tls.mode = tls::Mode::VerifyFull,
            ("sslmode", _) => {
                return Err(unusable("sslmode must be verify-full, verify-ca, prefer or disable"));
            }
            // A template leaves empty what is not set.
            (_, "") => {}
            ("sslrootcert", "system") => tls.root_file = None,
            ("sslrootcert", file) => tls.root_file = Some(file.into()),
            ("sslcert", file) => tls.certificate_file = Some(file.into()),
            ("sslkey", file) => tls.key_file = Some(file.into()),
            ("ssl_min_protocol_version", "TLSv1.3") => tls.excluded_versions.push(ProtocolVersion::TLSv1_2),
            ("ssl_max_protocol_version", "TLSv1.2") => tls.excluded_versions.push(ProtocolVersion::TLSv1_3),
            ("host", hosts) => {
                let encoded = hosts.split(',').map(|host| utf8_percent_encode(host, NON_ALPHANUMERIC));
                others.extend(encoded.map(|host| format!("host={host}")));
            }
            ("port", ports) => {
                *port_count += ports.split(',').count();
                others.push(format!("port={value}"));
            }
            ("keepalives_count", _) => others.push(format!("keepalives_retries={value}")),
            // What holds anyway.
            ("ssl", "true")
            | ("gssencmode", "disable" | "prefer")
            | ("sslcertmode", "allow")
            | ("min_protocol_version", "3.0")
            | ("max_protocol_version", _)
            | ("ssl_min_protocol_version", "TLSv1" | "TLSv1.1" | "TLSv1.2")
            | ("ssl_max_protocol_version", "TLSv1.3") => {}
            _ if IGNORED_OPTIONS.contains(&name) => {}
            _ => match why_unsupported(name) {
                Some(reason) => return Err(unusable(format!("{name} is not supported: {reason}"))),
                None => others.push(format!("{name}={value}")),
            },
        }
        Ok(())
    }
}

/// For an option of libpq's that it would be unsafe or misleading to ignore.
fn why_unsupported(option: &str) -> Option<&'static str> {
    Some(match option {
        "passfile" => "give the password as PGPASSWORD",
        "service" => "write the service's settings into the URL",
        "sslpassword" => "give a key that is not encrypted as sslkey",
        "sslcrl" | "sslcrldir" => "reckon reads no revocation list",
        "sslcertmode" => "a certificate is sent if sslcert is given and the server asks for one",
        "sslkeylogfile" => "reckon writes no session keys",
        "ssl_min_protocol_version" | "ssl_max_protocol_version" => "reckon speaks TLSv1.2 and TLSv1.3",
        "min_protocol_version" => "reckon speaks protocol 3.0",
        "gssencmode" => "reckon has no GSSAPI",
        "require_auth" => "channel_binding=require insists on SCRAM",
        "requirepeer" => "guard the socket with its folder's permissions",
        "replication" => "reckon needs an ordinary session",
        "scram_client_key" | "scram_server_key" => "give the password",
        _ if option.starts_with("oauth_") => "reckon signs in with a password or a certificate",
        _ => return None,
    })
}

/// The settings in `all`, for one of its hosts. A `Config` cannot forget a host, so the rest is copied.
fn one_host(all: &Config, host: &Host, mode: tls::Mode) -> Config {
    let mut one = Config::new();
    match host {
        Host::Tcp(name) => one.host(name).ssl_mode(match mode {
            tls::Mode::Disable => SslMode::Disable,
            tls::Mode::Prefer => SslMode::Prefer,
            tls::Mode::VerifyCa | tls::Mode::VerifyFull => SslMode::Require,
        }),
        Host::Unix(folder) => one.host_path(folder).ssl_mode(SslMode::Disable),
    };
    all.get_user().map(|user| one.user(user));
    all.get_password().map(|password| one.password(password));
    all.get_dbname().map(|name| one.dbname(name));
    all.get_options().map(|options| one.options(options));
    all.get_keepalives_retries().map(|retries| one.keepalives_retries(retries));
    one.application_name(all.get_application_name().unwrap_or("reckon"))
        .ssl_negotiation(all.get_ssl_negotiation())
        .channel_binding(all.get_channel_binding())
        // A standby lags, so a read from it could miss an acknowledged write.
        .target_session_attrs(TargetSessionAttrs::ReadWrite)
        .keepalives(all.get_keepalives())
        .keepalives_idle(PROBE_INTERVAL)
        .keepalives_interval(PROBE_INTERVAL)
        .tcp_user_timeout(all.get_tcp_user_timeout().copied().unwrap_or(DEAD_PEER_TIMEOUT))
        .connect_timeout(all.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
    one
}

/// The host and port of one of [`Database::hosts`].
pub(super) fn address(host: &Config) -> String {
    let port = host.get_ports()[0];
    match &host.get_hosts()[0] {
        Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
        Host::Tcp(name) => format!("{name}:{port}"),
        Host::Unix(folder) => format!("{}:{port}", folder.display()),
    }
}

fn unusable(why: impl fmt::Display) -> Error {
    Error::Refused(format!("the database's URL is unusable: {why}"))
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.hosts[0].get_dbname().or(self.hosts[0].get_user()).unwrap_or_default();
        write!(f, "postgres://{}/{name}", Vec::from_iter(self.hosts.iter().map(address)).join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(url: &str) -> String {
        url.parse::<Database>().map_or_else(|error| error.to_string(), |database| database.to_string())
    }

    #[test]
    fn no_spelling_of_a_url_shows_its_password() {
        for (url, expected) in [
            ("postgres://ann:hunter2@db/reckon?sslmode=disable", "postgres://db:5432/reckon"),
            ("postgresql://a:1,[::1]:2/r?password=hunter2&sslmode=disable", "postgres://a:1,[::1]:2/r"),
            ("postgres://ann:a?b/hunter2@db/reckon?sslmode=disable", "postgres://db:5432/reckon"),
            ("postgres://ann:a@hunter2@db/reckon", "as %40"),
            ("postgres://db:5432/reckon?password=a@hunter2", "in an option as %40"),
            ("postgres://ann:hunter2/reckon", "port"),
            ("postgres://db/reckon?password=a&hunter2", "name=value"),
            ("postgress://ann:hunter2@db/reckon", "must start with postgres://"),
            ("postgres://ann:hunter2@db/reckon?sslmode=maybe", "prefer or disable"),
            ("postgres://ann:hunter2@db/reckon?sslrootcert=%2Fabsent", "cannot read the sslrootcert /absent"),
            ("postgres://ann:hunter2@db/reckon?colour=red", "unknown option `colour`"),
            ("postgres://ann:hunter2@db/reckon?sslcert=a.pem", "go together"),
            ("postgres://ann:hunter2@db/reckon?gssencmode=require", "gssencmode is not supported"),
            ("postgres://db/reckon?sslpassword=hunter2", "sslpassword is not supported"),
            (
                "postgres://db/r?gssencmode=disable&keepalives_count=3&target_session_attrs=primary&sslsni=1",
                "postgres://db:5432/r",
            ),
            ("postgres://ann:hunter2@/reckon", "names no host"),
        ] {
            let shown = shown(url);
            assert!(shown.contains(expected) && !shown.contains("hunter2"), "{url}: {shown}");
        }
    }

    #[test]
    fn hosts_and_ports_may_be_options() {
        for (url, expected) in [
            ("postgres:///r?host=a,b", "postgres://a:5432,b:5432/r"),
            ("postgres:///r?host=a%2Cb&port=1%2C2", "postgres://a:1,b:2/r"),
            ("postgres:///r?host=/run/postgresql&port=1", "postgres:///run/postgresql:1/r"),
            ("postgres://a/r?port=1", "postgres://a:1/r"),
            ("postgres://a,b/r?port=1", "postgres://a:1,b:1/r"),
            ("postgres://a:1/r?host=b&port=2", "postgres://a:1,b:2/r"),
            ("postgres:///r?hostaddr=10.0.0.1,::1", "postgres://10.0.0.1:5432,[::1]:5432/r"),
            ("postgres://a/r?port=&sslcert=&sslkey=&passfile=", "postgres://a:5432/r"),
            ("postgres://a/r?port=1,2", "as many ports"),
        ] {
            assert!(shown(url).contains(expected), "{url}: {}", shown(url));
        }
    }
}
