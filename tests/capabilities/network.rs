use super::*;

fn echo() -> Web {
    Web::start(|request| match request.path.strip_prefix("/bytes/") {
        Some(count) => ("200 OK", "x".repeat(count.parse().unwrap())),
        None => ("200 OK", format!("{} {} {}", request.method, request.path, request.body.len())),
    })
}

fn talk(host: &str, web: &Web) -> Value {
    json!({ "talk": [host, web.port, "GET / HTTP/1.1\r\n\r\n"] })
}

#[test]
fn http_reaches_what_is_both_asked_for_and_granted_over_one_connection() {
    let (stage, web, other) = (Stage::new(), echo(), echo());
    deploy(&stage, "get", &format!("--class a --allow-host {}", web.host()));
    deploy(&stage, "b", "");
    let worker = stage.worker(&format!("--allow-host {} --allow-host {}", web.host(), other.host()));
    for _ in 0..10 {
        job(&stage, "get", json!({ "url": web.url("") })).ok();
    }
    assert_eq!(web.connections(), 1);
    let steps = json!([{ "get": web.url("?q=1#part") }, { "post": [web.url("/up"), 3 << 20] }]);
    assert_eq!(job(&stage, "a", steps).json(), json!(["GET /?q=1 0", "POST /up 3145728"]));

    job(&stage, "a", json!([{ "post": [other.url("/"), 1 << 20] }])).fails(1, &["not granted"]);
    let refusal = worker.logs("refused a connection");
    let grant = format!(r#"allow_hosts = ["{}"]"#, other.host());
    assert!(refusal["message"].as_str().unwrap().contains(&grant) && refusal["uid"].is_string(), "{refusal}");
    job(&stage, "b", json!([{ "get": web.url("/") }])).fails(1, &["not granted"]);
    assert_eq!((web.requests().len(), other.connections()), (12, 0));
}

#[test]
fn a_request_ends_at_its_timeout_and_follows_no_redirect() {
    let stage = Stage::new();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (silent, moved) = (silent.local_addr().unwrap(), Web::start(|_| ("302 Found\r\nLocation: /", String::new())));
    let run = |step| stage.run(&format!("run '{}' --class a --allow-host 127.0.0.1:* '[{step}]'", guest("capable")));
    run(json!({ "get_within": [format!("http://{silent}"), 100] })).fails(1, &["(error)", "timed out"]);
    run(json!({ "get": moved.url("/old") })).fails(1, &["answered 302"]);
    assert_eq!(moved.requests().len(), 1);
}

#[test]
fn https_needs_a_trusted_certificate_for_the_right_name() {
    let stage = Stage::new();
    let ((trusted, authority), (untrusted, _)) = (Web::start_tls("ours", "safe"), Web::start_tls("theirs", "unsafe"));
    let hosts = "--allow-host localhost:* --allow-host 127.0.0.1:*";
    deploy(&stage, "a", hosts);
    let roots = stage.write("roots.pem", authority);
    let _worker = Running::start(stage.command(&format!("work {hosts}")).env("SSL_CERT_FILE", roots));
    let get = |host, web: &Web| job(&stage, "a", json!([{ "get": format!("https://{host}:{}", web.port) }]));
    for _ in 0..3 {
        assert_eq!(get("localhost", &trusted).json(), json!(["safe"]));
    }
    assert_eq!(trusted.connections(), 1);
    get("localhost", &untrusted).fails(1, &["certificate is not trusted"]);
    get("127.0.0.1", &trusted).fails(1, &["certificate is not trusted"]);
    assert_eq!((trusted.requests().len(), untrusted.requests().len()), (3, 0));
}

#[test]
fn tcp_and_name_lookup_reach_only_what_is_granted() {
    let (stage, web, other) = (Stage::new(), echo(), echo());
    let hosts = format!("--allow-host localhost:{} --allow-host {}", web.port, web.host());
    deploy(&stage, "by-name", &format!("--allow-host localhost:{}", web.port));
    deploy(&stage, "by-address", &format!("--allow-host {}", web.host()));
    let worker = stage.worker(&hosts);
    let found = job(&stage, "by-name", json!([talk("localhost", &web), { "lookup": "localhost" }])).json();
    assert_eq!(found[0], "HTTP/1.1 200 OK");
    assert!(found[1].as_array().unwrap().contains(&json!("127.0.0.1")));
    job(&stage, "by-address", json!([talk("127.0.0.1", &web)])).ok();

    for (class, step) in [
        ("by-name", talk("localhost", &other)),
        ("by-name", talk("127.0.0.1", &web)),
        ("by-address", talk("127.0.0.1", &other)),
        ("by-address", json!({ "lookup": "localhost" })),
    ] {
        job(&stage, class, json!([step])).fails(1, &["not granted"]);
    }
    worker.logs(r#"allow_hosts = [\"localhost:PORT\"]"#);
    assert_eq!((web.connections(), other.connections()), (2, 0));
}

#[test]
fn a_wildcard_does_not_cover_a_private_address() {
    let (stage, web) = (Stage::new(), echo());
    deploy(&stage, "a", "--allow-host *:*");
    let worker = stage.worker("--allow-host *:*");
    for host in ["127.0.0.1", "localhost"] {
        for step in [json!({ "get": format!("http://{host}:{}", web.port) }), talk(host, &web)] {
            job(&stage, "a", json!([step])).fails(1, &["not granted"]);
        }
    }
    worker.logs(&format!(r#"add \"{}\" to `allow_hosts`"#, web.host()));
    assert_eq!(web.connections(), 0);
}

#[test]
fn requests_and_bytes_are_counted_for_each_job() {
    let (stage, web) = (Stage::new(), echo());
    let grants = format!("allow_hosts = ['{}']\nmax_requests = 2\nmax_transfer = '64KiB'", web.host());
    stage.write("jobcell.toml", format!("[handler.a]\n{grants}"));
    deploy(&stage, "a", &format!("--allow-host {} --isolation handler", web.host()));
    let _worker = stage.worker("");
    let get = json!({ "get": web.url("/bytes/20000") });
    job(&stage, "a", json!([get, get])).ok();
    job(&stage, "a", json!([get, get])).ok();
    job(&stage, "a", json!([get, get, get])).fails(1, &["(quota)", "max_requests"]);
    job(&stage, "a", json!([get, get, talk("127.0.0.1", &web)])).fails(1, &["(quota)", "max_requests"]);
    assert_eq!(web.requests().len(), 8);

    let long_line = format!("GET /{} HTTP/1.1\r\n\r\n", "x".repeat(70_000));
    for step in [
        json!({ "get": web.url("/bytes/70000") }),
        json!({ "post": [web.url("/"), 70_000] }),
        json!({ "talk": ["127.0.0.1", web.port, long_line] }),
    ] {
        job(&stage, "a", json!([step])).fails(1, &["(quota)", "max_transfer"]);
    }
}

#[test]
fn a_url_counts_against_the_bytes_that_a_job_may_send() {
    let (stage, web) = (Stage::new(), echo());
    stage.write("jobcell.toml", "[handler.capable]\nmax_transfer = '1KiB'");
    let steps = json!([{ "get": web.url(&format!("/bytes/{}", "0".repeat(2000))) }]);
    let run = format!("run '{}' --class a --allow-host {} '{steps}'", guest("capable"), web.host());
    stage.run(&run).fails(1, &["(quota)", "max_transfer"]);
}
