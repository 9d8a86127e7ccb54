//! Uses each capability as its params say, and returns what it saw.

use std::io::{BufRead, BufReader, Write};
use std::time::Duration;
use std::{fs, thread};

use jobcell_guest::{Failure, FollowUp, Job, Result, Value, checkpoint, http, json, kv, log, net, progress, settings};
use serde::Deserialize;

jobcell_guest::handlers! {
    "get" => get,
    "*" => steps,
}

#[derive(Deserialize)]
struct Get {
    url: String,
}

fn get(params: Get) -> Result {
    match http::get(params.url).send()?.status {
        200 => Ok(()),
        status => Err(Failure::retry(format!("the server answered {status}"))),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Get(String),
    GetWithin(String, u64),
    /// Posts this many bytes.
    Post(String, usize),
    /// Sends a line over TCP, and reads one.
    Talk(String, u16, String),
    Lookup(String),
    ReadFile(String),
    WriteFile(String, String),
    Setting(String),
    /// Prints a setting, logs it, and reports it as progress.
    Leak(String),
    PanicWith(String),
    Read(String),
    Write(String, Value),
    /// Writes this many bytes.
    Fill(String, usize),
    Increment(String, u64),
    Delete(String),
    Keys,
    Push(String, Value),
    PushIn(String, u64),
    PushUnique(String, String),
    /// This many jobs of the first class, and then one of the second.
    PushBatch(String, usize, String),
    Log(String),
    Progress(u64, u64, String),
    /// Waits for a key to exist.
    Await(String),
    Save(Value),
    Load,
    /// Saves a checkpoint and hangs, unless there is one to return.
    Resume(Value),
    /// Fails this many attempts.
    Fail(u32),
}

fn steps(steps: Vec<Step>, job: &Job) -> Result<Vec<Value>> {
    steps.into_iter().map(|step| take(step, job)).collect()
}

fn take(step: Step, job: &Job) -> Result<Value> {
    let fetch = |request: http::Request| Result::<_>::Ok(json!(request.send()?.error_for_status()?.text()));
    Ok(match step {
        Step::Get(url) => fetch(http::get(url))?,
        Step::GetWithin(url, millis) => fetch(http::get(url).timeout(Duration::from_millis(millis)))?,
        Step::Post(url, bytes) => fetch(http::post(url).body(vec![b'x'; bytes]))?,
        Step::Talk(host, port, line) => {
            let mut stream = net::TcpStream::connect(&host, port)?;
            stream.write_all(line.as_bytes())?;
            json!(BufReader::new(stream).lines().next().transpose()?)
        }
        Step::Lookup(host) => json!(net::lookup(&host)?),
        Step::ReadFile(path) => json!(fs::read_to_string(path)?),
        Step::WriteFile(path, text) => json!(fs::write(path, text)?),
        Step::Setting(key) => json!(settings::get(&key)?),
        Step::Leak(key) => {
            let value = settings::require(&key)?;
            // In two writes, as a formatter might.
            let (head, tail) = value.split_at(value.len() / 2);
            print!("printed {head}");
            std::io::stdout().flush()?;
            println!("{tail}");
            log::warn(format_args!("logged {value}"));
            json!(progress(0, None, &format!("reported {value}")))
        }
        Step::PanicWith(key) => panic!("the value is {}", settings::require(&key)?),
        Step::Read(key) => json!(kv::get::<Value>(&key)?),
        Step::Write(key, value) => json!(kv::set(&key, &value)?),
        Step::Fill(key, bytes) => json!(kv::set_bytes(&key, &vec![b'x'; bytes])?),
        Step::Increment(key, delta) => json!(kv::increment(&key, delta)?),
        Step::Delete(key) => json!(kv::delete(&key)?),
        Step::Keys => json!(kv::keys()?),
        Step::Push(class, params) => json!(jobcell_guest::push(&class, params)?),
        Step::PushIn(class, seconds) => json!(FollowUp::new(&class, ())?.delay(Duration::from_secs(seconds)).push()?),
        Step::PushUnique(class, key) => json!(FollowUp::new(&class, ())?.unique(key).push()?),
        Step::PushBatch(class, count, then) => {
            let jobs = (0..count).map(|_| FollowUp::new(&class, ())).collect::<std::io::Result<Vec<_>>>()?;
            json!(jobcell_guest::push_batch(jobs, Some(FollowUp::new(&then, ())?))?)
        }
        Step::Log(text) => {
            log::debug(format_args!("{text} debug"));
            log::info(format_args!("{text} info"));
            log::warn(format_args!("{text} warn"));
            json!(log::error(format_args!("{text} error")))
        }
        Step::Progress(done, total, note) => json!(progress(done, total, &note)),
        Step::Await(key) => {
            while kv::get_bytes(&key)?.is_none() {
                thread::sleep(Duration::from_millis(10));
            }
            Value::Null
        }
        Step::Save(state) => json!(checkpoint::save(&state)?),
        Step::Load => json!(checkpoint::load::<Value>()?),
        Step::Resume(state) => match checkpoint::load()? {
            Some(saved) => saved,
            None => {
                checkpoint::save(&state)?;
                log::info("saved a checkpoint");
                json!(thread::sleep(Duration::from_secs(600)))
            }
        },
        Step::Fail(attempts) if job.attempt <= attempts => return Err(Failure::retry("told to fail")),
        Step::Fail(_) => Value::Null,
    })
}
