use std::process::Command;

use super::*;

struct Report(Vec<Value>);

impl Report {
    #[track_caller]
    fn read(finished: Finished) -> Self {
        let findings: Vec<Value> = finished.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let has_problem = findings.iter().any(|finding| finding["level"] == "problem");
        assert_eq!(finished.code, Some(has_problem.into()), "{finished:?}");
        Self(findings)
    }

    #[track_caller]
    fn has(&self, check: &str, level: &str, words: &str) -> &Self {
        let fits = |finding: &Value| {
            finding["check"] == check && finding["level"] == level && finding["message"].to_string().contains(words)
        };
        assert!(self.0.iter().any(fits), "no {level} for {check} with {words:?} in {:#}", json!(self.0));
        self
    }
}

#[track_caller]
fn doctor(stage: &Stage, flags: &str) -> Report {
    Report::read(stage.run(&format!("doctor --json {flags}")))
}

#[test]
fn a_sound_setup_passes() {
    let stage = Stage::on(Server::start("--appendonly yes"));
    let _worker = stage.worker("");
    let report = doctor(&stage, "");
    for check in [
        "connection",
        "version",
        "eviction",
        "persistence",
        "acl",
        "workers",
        "unowned",
        "held",
        "sandbox",
        "cache",
        "handlers",
    ] {
        report.has(check, "ok", "");
    }
    let text = stage.run("doctor").ok();
    assert!(["quiote_queue has 1 worker", "kernel", "limits"].iter().all(|words| text.contains(words)), "{text}");
}

#[test]
fn a_server_that_could_lose_jobs_is_reported() {
    let mut stage = Stage::on(Server::start("--maxmemory 1gb --maxmemory-policy allkeys-lru"));
    doctor(&stage, "").has("eviction", "problem", "noeviction").has("persistence", "warning", "appendonly yes");
    stage.redis.call::<()>("CONFIG SET maxmemory-policy volatile-lru");
    doctor(&stage, "").has("eviction", "warning", "kept results");
    stage.redis.call::<()>("CONFIG SET maxmemory-policy noeviction");
    stage.redis.call::<()>("CONFIG SET maxmemory 1");
    doctor(&stage, "").has("memory", "warning", "over 90%");
    stage.run("doctor").ok();
    stage.redis.kill();
    doctor(&stage, "").has("connection", "problem", "start it").has("sandbox", "ok", "");
}

#[test]
fn a_hosted_server_is_judged_by_what_it_shows() {
    let hosted = |policy: &str, rewrites: &[(&str, &str)]| {
        let mut stage = Stage::on(Server::start(&format!("--maxmemory-policy {policy}")));
        let proxy = Proxy::to(&stage.redis);
        rewrites.iter().for_each(|(from, to)| proxy.rewrite(from, to));
        stage.url = proxy.url();
        (stage, proxy)
    };
    // The longer value takes the place of the field after it.
    let upstash = [("noeviction\r\nallocator_f", "optimistic-volatile\r\nxx")];
    for (stage, _proxy) in [hosted("allkeys-lru", &[("maxmemory:0", "somefield:0")]), hosted("noeviction", &upstash)] {
        doctor(&stage, "").has("eviction", "problem", "would lose jobs");
        stage.run("work").fails(1, &["would lose jobs"]);
    }
    let (stage, _proxy) =
        hosted("noeviction", &[("maxmemory_policy", "some_other_field"), ("aof_enabled", "other_field")]);
    doctor(&stage, "").has("eviction", "unknown", "cannot tell").has("persistence", "unknown", "cannot tell");
    stage.worker("").logs("cannot tell");
}

#[test]
fn a_replica_is_no_place_for_a_worker() {
    let redis = Deployment::replicated("");
    let stage = stage_at(redis.servers[1].url());
    doctor(&stage, "").has("acl", "problem", "name the primary");
}

#[test]
fn jobs_that_nothing_will_run_are_reported() {
    let stage = Stage::new();
    stage.push("lost", json!({}));
    stage.drain("");
    stage.redis.call::<()>(r#"LPUSH quiote_queue:processing '{"job_class":"left"}'"#);
    stage.redis.call::<()>(r#"XADD quiote_queue:stream * entry '{"job_class":"unread"}'"#);
    doctor(&stage, "")
        .has("workers", "warning", "jobcell work")
        .has("unowned", "warning", "jobcell recover --yes")
        .has("held", "warning", "no handler serves lost")
        .has("driver", "warning", "--driver stream");
    stage.redis.call::<()>("SET other:ready text");
    doctor(&stage, "--queue other").has("queue", "problem", "other:ready is a string");
    stage.redis.call::<()>("HSET {jobcell}:meta format 2");
    doctor(&stage, "").has("namespace", "problem", "upgrade");
}

#[test]
fn what_an_acl_denies_is_reported() {
    let stage = Stage::new();
    acls::add_roles(&stage.redis, "quiote_queue");
    let login = |role| format!("--redis {}?user={role}&pass=p%40ss", stage.url);
    doctor(&stage, &login("worker")).has("acl", "ok", "").has("version", "ok", "");
    doctor(&stage, &login("producer")).has("namespace", "problem", "docs/security.md");
    doctor(&stage, &login("nobody")).has("connection", "problem", "refused the login");
    stage.redis.call::<()>("ACL SETUSER worker resetchannels -info");
    doctor(&stage, &login("worker")).has("acl", "warning", "deploys will take").has("server", "unknown", "+info");
    stage.redis.call::<()>("ACL SETUSER worker -blmove");
    doctor(&stage, &login("worker")).has("acl", "problem", "docs/security.md");
}

#[test]
fn a_machine_with_tight_limits_is_reported() {
    let stage = Stage::new();
    let doctor = stage.command("doctor --json");
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -n 1024 && ulimit -v 16000000 && exec "$@""#, "sh"]);
    limited.arg(doctor.get_program()).args(doctor.get_args()).current_dir(stage.dir());
    limited.envs(doctor.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = limited.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    Report::read(Finished { code: output.status.code(), stdout, stderr: String::new() })
        .has("sandbox", "warning", "ulimit -v")
        .has("limits", "warning", "ulimit -Hn");
}
