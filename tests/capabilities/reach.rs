//! What a grant does not reach, and the way out through a proxy.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use super::*;

#[test]
fn a_socket_that_is_granted_by_name_reaches_no_other_site_at_its_address() {
    let (stage, web) = (Stage::new(), Web::start(|_| ("200 OK", "page")));
    let granted = format!("--allow-host localhost:{}", web.port);
    deploy(&stage, "a", &granted);
    let worker = stage.worker(&granted);
    let ask = |host: &str| {
        job(
            &stage,
            "a",
            json!([{ "talk": ["localhost", web.port, format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\n")] }]),
        )
    };
    assert_eq!(ask("localhost").json(), json!(["HTTP/1.1 200 OK"]));
    ask("other.test").fails(1, &[]);
    worker.logs("refused a connection to other.test");
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn a_handler_reaches_none_of_the_classes_of_one_whose_name_goes_on_from_its_own() {
    let stage = Stage::new();
    stage.write("jobcell.toml", "handler.'*'.classes = ['{name}.*']");
    let _worker = stage.worker("");
    stage.deploy("capable", "--name acme --class acme.* --class acme.eu.taken --max-attempts 1");
    stage.deploy("capable", "--name acme.eu --class acme.eu.mail --max-attempts 1 --take-over --setting who=eu");
    assert_eq!(job(&stage, "acme.eu.mail", json!([{ "setting": "who" }])).json(), json!(["eu"]));
    job(&stage, "acme.a", json!([{ "push": ["acme.eu.mail", []] }])).fails(1, &["another handler"]);
    job(&stage, "acme.eu.mail", json!([{ "push": ["acme.a", []] }])).fails(1, &["refused to push"]);
    job(&stage, "acme.a", json!([{ "push": ["acme.europe", []] }])).ok();
    for class in ["acme.eu.taken", "acme.eu.unlisted"] {
        stage.push(class, json!([]));
    }
    stage.reaches(json!({ "held": 2, "done": 3 }));
    stage.run("handlers remove acme.eu").ok();
    stage.reaches(json!({ "held": 0, "done": 5 }));
}

#[test]
fn a_follow_up_whose_key_is_taken_adds_nothing() {
    let stage = Stage::new();
    deploy(&stage, "a", "--push-class b");
    let _worker = stage.worker("");
    let uids = job(&stage, "a", json!([{ "push_unique": ["b", "k"] }, { "push_unique": ["b", "k"] }])).json();
    stage.reaches(json!({ "held": 1 }));
    stage.run(&format!("jobs show {}", uids[0].as_str().unwrap())).ok();
    stage.run(&format!("jobs show {}", uids[1].as_str().unwrap())).fails(1, &["no job"]);
}

#[test]
fn a_request_with_no_body_is_not_chunked() {
    let (stage, web) = (Stage::for_scripts(), Web::start(|_| ("200 OK", "")));
    stage
        .write("a.py", "import jobcell\nfrom jobcell import http\n@jobcell.handler('a')\ndef a(url): http.delete(url)");
    stage.write("a.js", "export default { async a({ url }) { await fetch(url, { method: 'DELETE' }) } };");
    for script in ["a.py", "a.js"] {
        stage
            .run(&format!("run {script} --class a '{}' --allow-host {}", json!({ "url": web.url("/") }), web.host()))
            .ok();
    }
    let requests = web.requests();
    assert!(
        requests.len() == 2 && requests.iter().all(|it| !it.headers.contains_key("transfer-encoding")),
        "{requests:?}"
    );
}

/// Joins one client to the port that it asks for on loopback. Returns its own address, and then the request.
fn tunnel() -> (String, std::thread::JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let serve = move || {
        let mut client = listener.accept().unwrap().0;
        let head =
            Vec::from_iter(BufReader::new(&client).lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
        let port: u16 = head[0].split([' ', ':']).nth(2).unwrap().parse().unwrap();
        let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        for (mut from, mut to) in
            [(&client, &server), (&server, &client)].map(|(a, b)| (a.try_clone().unwrap(), b.try_clone().unwrap()))
        {
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        }
        head.join("\n")
    };
    (address, std::thread::spawn(serve))
}

#[test]
fn requests_go_through_the_workers_proxy_within_their_grants() {
    let (stage, (secure, authority), (tunnel, tunnelled)) = (Stage::new(), Web::start_tls("ca", "secure"), tunnel());
    let [proxy, direct] = ["proxied", "direct"].map(|page| Web::start(move |_| ("200 OK", page)));
    let granted = format!("--allow-host localhost:* --allow-host {}", direct.host());
    deploy(&stage, "a", &granted);
    let mut work = stage.command(&format!("work {granted}"));
    work.env("HTTPS_PROXY", format!("http://me:pw@{tunnel}"))
        .env("HTTP_PROXY", format!("http://me:pw@{}", proxy.host()));
    let _worker =
        Running::start(work.env("NO_PROXY", "127.0.0.1").env("SSL_CERT_FILE", stage.write("ca.pem", authority)));

    let plain = format!("http://localhost:{}/a", direct.port);
    let steps =
        json!([{ "get": format!("https://localhost:{}/", secure.port) }, { "get": plain }, { "get": direct.url("/") }]);
    assert_eq!(job(&stage, "a", steps).json(), json!(["secure", "proxied", "direct"]));
    job(&stage, "a", json!([{ "get": proxy.url("/") }])).fails(1, &[]);
    let [request] = &proxy.requests()[..] else { panic!("only the granted request reaches the proxy") };
    assert_eq!((&request.path, &*request.headers["proxy-authorization"]), (&plain, "Basic bWU6cHc="));
    assert!(tunnelled.join().unwrap().contains("Basic bWU6cHc="));
    assert!([secure, direct].iter().all(|web| !web.requests()[0].headers.contains_key("proxy-authorization")));
}
