//! What every command is given: the way to its history, and the way to its reader.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;
use reckon_actors::model::read_value;
use serde::Serialize;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::page::{Page, Render, caution, say, steers_terminal};
use crate::auth::Access;
use crate::rpc::calls::Call;
use crate::rpc::calls::caveats::Caveats;
use crate::rpc::client::{Client, Target};
use crate::runtime::logging;
use crate::storage::data_dir::DataDir;

pub const DEFAULT_DATA: &str = ".reckon";
/// Work that takes longer than this shows that it is going on.
const SPINNER_DELAY: Duration = Duration::from_millis(500);
/// How much longer it takes before a command says that it waits for a daemon.
const NOTICE_DELAY: Duration = Duration::from_secs(3);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// The data directory, or a file that `reckon export` wrote
    #[arg(long, global = true, value_name = "DIR", env = "RECKON_DATA", default_value = DEFAULT_DATA)]
    pub data: PathBuf,
    /// Ask the reckon daemon that this kubeconfig names, not a data directory
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The form of the answer; markdown and github are for `plan`
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    pub output: Output,
    /// Shorten no answer; with `serve --mirror`, record heartbeats and timestamps too
    #[arg(long, global = true)]
    pub full: bool,
    /// The form of the log on stderr; RUST_LOG sets its level
    #[arg(long, global = true, value_name = "FORMAT", env = "RECKON_LOG_FORMAT", default_value = "text")]
    pub log_format: logging::Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
    Yaml,
    Markdown,
    Github,
}

pub struct Context {
    pub options: Options,
    client: OnceCell<Client>,
    /// Where the answer and its warnings go instead of the terminal.
    captured: Option<Mutex<String>>,
}

impl Context {
    pub fn new(options: Options) -> Self {
        Self { options, client: OnceCell::new(), captured: None }
    }

    /// For a command whose answer is passed on, and so must hold no Secret's value.
    pub fn capturing(options: Options) -> Self {
        Self { captured: Some(Mutex::default()), ..Self::new(options) }
    }

    pub fn hides_secrets(&self) -> bool {
        self.captured.is_some()
    }

    pub fn into_captured(self) -> String {
        self.captured.unwrap_or_default().into_inner()
    }

    pub fn data_dir(&self) -> DataDir {
        DataDir::new(&self.options.data)
    }

    pub fn target(&self) -> Target {
        match &self.options.kubeconfig {
            Some(kubeconfig) => Target::Daemon(kubeconfig.clone()),
            None => Target::Data(self.options.data.clone()),
        }
    }

    /// Whether the reader wants nothing left out: a program, or a person who said `--full`.
    pub fn wants_all(&self) -> bool {
        self.options.full || matches!(self.options.output, Output::Json | Output::Yaml)
    }

    /// Connects once. A command that reads before it writes asks for [`Access::Write`] first.
    pub async fn client(&self, access: Access) -> Result<&Client> {
        self.client.get_or_try_init(async || Client::connect(&self.target(), access).await).await
    }

    /// Makes later calls go to `client`.
    pub fn connect_to(&self, client: Client) {
        assert!(self.client.set(client).is_ok(), "a command connects once");
    }

    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        self.waiting_for(C::NAME, async { self.client(C::ACCESS).await?.call(call).await }).await
    }

    /// Shows that `work` is going on, if it takes long: on a terminal with a spinner, elsewhere in words.
    async fn waiting_for<T>(&self, name: &'static str, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(done) = timeout(SPINNER_DELAY, &mut work).await {
            return done;
        }
        let spinner = progress("{spinner} {msg} ({elapsed})", name);
        spinner.enable_steady_tick(Duration::from_millis(100));
        if let Ok(done) = timeout(NOTICE_DELAY, &mut work).await {
            return done;
        }
        match self.client.get() {
            Some(Client::Local(_)) => {}
            _ if spinner.is_hidden() => eprintln!("waiting for the daemon to answer"),
            _ => spinner.set_message("waiting for the daemon to answer"),
        }
        work.await
    }

    /// Warns if the history is a mirror's, and lacks something that the answer rests on. Returns whether it does.
    pub async fn warn_of(&self, question: Caveats) -> bool {
        // What keeps this from an answer will fail the command's own call, and with a better message.
        let caveats = self.call(question).await.unwrap_or_default();
        caveats.iter().for_each(|caveat| self.warn(caveat));
        !caveats.is_empty()
    }

    /// Makes a call and prints its reply.
    pub async fn show<C: Call<Reply: Render>>(&self, call: C) -> Result<()> {
        self.print(&self.call(call).await?)
    }

    pub fn print(&self, reply: &(impl Serialize + Render)) -> Result<()> {
        self.print_as(reply, |page| reply.render(page))
    }

    /// Prints `value` for programs, or what `render` writes for people.
    pub fn print_as(&self, value: &impl Serialize, render: impl FnOnce(&mut Page)) -> Result<()> {
        match self.options.output {
            Output::Json => self.print_raw(&as_json(value)?),
            Output::Yaml => self.print_raw(&as_yaml(&serde_json::to_vec(value)?)?),
            Output::Text | Output::Markdown | Output::Github => self.print_text(render),
        }
    }

    pub fn print_text(&self, render: impl FnOnce(&mut Page)) -> Result<()> {
        let mut page = Page::new(self.options.full);
        render(&mut page);
        match &self.captured {
            Some(_) => self.print_raw(&page.plain()),
            None => Ok(anstream::stdout().lock().write_all(page.styled().as_bytes())?),
        }
    }

    pub fn warn(&self, warning: impl Display) {
        match &self.captured {
            Some(captured) => captured.lock().push_str(&warning_page(warning).plain()),
            None => warn(warning),
        }
    }

    fn print_raw(&self, text: &str) -> Result<()> {
        match &self.captured {
            Some(captured) => captured.lock().push_str(text),
            None => print_raw(text)?,
        }
        Ok(())
    }

    pub(super) async fn close(&self) -> Result<()> {
        match self.client.get() {
            Some(client) => client.close().await,
            None => Ok(()),
        }
    }
}

/// For text that is already in its final form. Unlike `print!`, a closed pipe is an error, not a panic.
pub fn print_raw(text: &str) -> Result<()> {
    Ok(io::stdout().lock().write_all(text.as_bytes())?)
}

fn as_yaml(json: &[u8]) -> Result<String> {
    Ok(serde_saphyr::to_string(&read_value(json)?)?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_raw(&as_json(value)?)
}

/// One line of JSON. What could steer a terminal can only be inside a string, and is escaped there.
fn as_json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value)?;
    let mut line = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        match c {
            // Stored JSON is passed on as it is, and may have been laid out.
            '\t' | '\n' | '\r' => line.push(' '),
            _ if steers_terminal(c) => line += &format!("\\u{:04x}", u32::from(c)),
            _ => line.push(c),
        }
    }
    Ok(line + "\n")
}

/// A line on stderr, so that it reaches the reader whatever stdout is piped to.
pub fn warn(warning: impl Display) {
    anstream::eprint!("{}", warning_page(warning).styled());
}

fn warning_page(warning: impl Display) -> Page {
    let mut page = Page::default();
    say!(page, caution("warning: "), warning);
    page
}

/// A bar on stderr that shows only on a terminal, and leaves nothing behind.
pub fn progress(template: &str, message: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are literals");
    ProgressBar::new_spinner().with_style(style).with_message(message).with_finish(ProgressFinish::AndClear)
}
