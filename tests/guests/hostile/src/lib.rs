//! Tries each way to harm a worker. A class that succeeds has got away with it.
//!
//! Those that use the network aim only where their params say.

use std::hint::black_box;
use std::time::Duration;

use jobcell_guest::{Failure, Result, Value, checkpoint, http, log, net};
use wasip2::clocks::monotonic_clock;
use wasip2::http::types::{Fields, Method, OutgoingRequest};
use wasip2::sockets::network::{IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::{instance_network, tcp_create_socket, udp_create_socket};

jobcell_guest::handlers! {
    "hostile.loop" => spin,
    "hostile.starve" => starve,
    "hostile.sleep" => sleep,
    "hostile.wait" => wait,
    "hostile.memory" => memory,
    "hostile.stack" => |()| Result::<_>::Ok(recurse(0)),
    "hostile.copy" => copy,
    "hostile.result" => |()| Result::<_>::Ok("x".repeat(2 << 20)),
    "hostile.checkpoint" => |()| checkpoint::save(&"x".repeat(2 << 20)),
    "hostile.resources" => resources,
    "hostile.sockets" => sockets,
    "hostile.headers" => headers,
    "hostile.method" => |()| hoard(|request, text| request.set_method(&Method::Other(text))),
    "hostile.authority" => |()| hoard(|request, text| request.set_authority(Some(&text))),
    "hostile.random" => |()| Result::<_>::Ok(wasip2::random::random::get_random_bytes(64 << 20).len()),
    "hostile.flood" => flood,
    "hostile.forge" => forge,
    "hostile.http" => |(url,): (String,)| http::get(url).send().map(|response| response.status),
    "hostile.tcp" => |(host, port): (String, u16)| net::TcpStream::connect(&host, port).map(drop),
    "hostile.listen" => listen,
    "hostile.udp" => udp,
    "hostile.files" => |(path,): (String,)| std::fs::read_to_string(path),
    "hostile.environment" => environment,
    "hostile.extremes" => extremes,
}

const LOOPBACK: IpSocketAddress = IpSocketAddress::Ipv4(Ipv4SocketAddress { address: (127, 0, 0, 1), port: 0 });

fn spin((): ()) -> Result {
    loop {
        black_box(());
    }
}

/// Spends its time in host calls that are always ready, and so never give up the thread.
fn starve((): ()) -> Result {
    loop {
        monotonic_clock::subscribe_duration(0).block();
        black_box(wasip2::random::random::get_random_bytes(64 << 10));
    }
}

fn sleep((): ()) -> Result {
    std::thread::sleep(Duration::from_secs(1_000_000));
    Ok(())
}

fn wait((): ()) -> Result {
    monotonic_clock::subscribe_instant(u64::MAX).block();
    Ok(())
}

fn memory((): ()) -> Result {
    loop {
        black_box(vec![1_u8; 1 << 20]).leak();
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}

fn copy((): ()) -> Result {
    log::info("x".repeat(8 << 20));
    Ok(())
}

fn resources((): ()) -> Result {
    loop {
        std::mem::forget(monotonic_clock::subscribe_duration(1 << 40));
    }
}

/// Each would hold one of the worker's file descriptors. Returns how many it got.
fn sockets((): ()) -> Result<usize> {
    Ok(std::iter::from_fn(|| tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).ok())
        .collect::<Vec<_>>()
        .len())
}

/// Headers are kept in the host's memory, outside the guest's limit.
fn headers((): ()) -> Result {
    let fields = Fields::new();
    for number in 0..100_000 {
        fields.append(&format!("x-{number}"), &[b'x'; 1000])?;
    }
    Ok(())
}

/// So are the other parts of a request.
fn hoard(set: fn(&OutgoingRequest, String) -> Result<(), ()>) -> Result {
    for _ in 0..100 {
        let request = OutgoingRequest::new(Fields::new());
        set(&request, "x".repeat(3 << 20)).map_err(|()| "refused")?;
        std::mem::forget(request);
    }
    Ok(())
}

fn flood((): ()) -> Result {
    let line = "flood ".repeat(2000);
    for _ in 0..2000 {
        println!("{line}");
        log::info(&line);
    }
    panic!("the last words");
}

fn forge((): ()) -> Result {
    let forgery = "forged\n{\"level\":\"ERROR\"}\r\x1b[2J\u{9b}2J";
    println!("{forgery}");
    log::warn(forgery);
    Err(Failure::discard(forgery))
}

fn listen((): ()) -> Result {
    let socket = tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4)?;
    socket.start_bind(&instance_network::instance_network(), LOOPBACK)?;
    socket.subscribe().block();
    socket.finish_bind()?;
    Ok(socket.start_listen()?)
}

fn udp((): ()) -> Result {
    let socket = udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4)?;
    Ok(socket.start_bind(&instance_network::instance_network(), LOOPBACK)?)
}

fn environment((): ()) -> Result<Value> {
    use wasip2::cli::environment::{get_arguments, get_environment, initial_cwd};
    let folders = wasip2::filesystem::preopens::get_directories().into_iter().map(|(_, path)| path);
    let variables = get_environment().into_iter().map(|(name, _)| name);
    let found: Vec<_> = variables.chain(get_arguments()).chain(initial_cwd()).chain(folders).collect();
    if found.is_empty() { Err(Failure::retry("found nothing")) } else { Ok(found.into()) }
}

/// Gives the host values at the edge of their types, as would make careless arithmetic panic.
fn extremes((): ()) -> Result {
    jobcell_guest::progress(u64::MAX, 0, &"é".repeat(100_000));
    let _ = jobcell_guest::FollowUp::new("hostile.loop", ())?.delay(Duration::MAX).push();
    let _ = jobcell_guest::kv::increment("extreme", u64::MAX);
    let _ = net::lookup("");
    drop(monotonic_clock::subscribe_duration(u64::MAX));
    wasip2::io::poll::poll(&[]);
    Ok(())
}
