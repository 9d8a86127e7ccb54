use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::*;

/// Writes a new authority's certificate, and one that it signs for 127.0.0.1. Returns those and the latter's key.
fn certificates(stage: &Stage, name: &str) -> [String; 3] {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    [("ca", authority.pem()), ("cert", certificate.pem()), ("key", key.serialize_pem())]
        .map(|(file, pem)| stage.write(&format!("{name}/{file}.pem"), pem).display().to_string())
}

/// Points `stage` at servers that want a client certificate.
fn behind_tls(stage: &mut Stage, topology: Topology) -> Deployment {
    let [ca, cert, key] = certificates(stage, "ours");
    let files = format!("--tls-ca-cert-file '{ca}' --tls-cert-file '{cert}' --tls-key-file '{key}'");
    let redis = Deployment::start(topology, &format!("{files} --tls-replication yes --tls-cluster yes"));
    stage.url = format!("{}?ca=ours/ca.pem&cert=ours/cert.pem&key=ours/key.pem", redis.url_for("rediss", ""));
    redis
}

#[test]
fn jobs_run_over_tls_with_a_private_authority_and_a_client_certificate() {
    for topology in Topology::ALL {
        let mut stage = Stage::new();
        let _redis = behind_tls(&mut stage, topology);
        use_queue(&stage, "{q}");
        let worker = stage.worker("");
        stage.deploy_probe("");
        runs_a_job(&stage, "");
        assert_eq!(worker.count("keep trying"), 0, "{topology:?}");
    }
}

#[test]
fn a_self_signed_certificate_serves_as_its_own_authority_unless_it_claims_to_be_one() {
    for is_ca in [IsCa::ExplicitNoCa, IsCa::Ca(BasicConstraints::Unconstrained)] {
        let (stage, key) = (Stage::new(), KeyPair::generate().unwrap());
        let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        params.is_ca = is_ca;
        let both = stage.write("both.pem", params.self_signed(&key).unwrap().pem() + &key.serialize_pem());
        let redis = Server::listening(&format!(
            "--tls-auth-clients no --tls-cert-file '{0}' --tls-key-file '{0}'",
            both.display()
        ));
        let status = stage.run(&format!("status --redis tls://127.0.0.1:{}?ssl[cafile]=both.pem", redis.port));
        if params.is_ca == IsCa::ExplicitNoCa { drop(status.ok()) } else { drop(status.fails(1, &["CA:FALSE"])) }
    }
}

#[test]
fn each_mistake_with_tls_is_explained() {
    let mut stage = Stage::new();
    let redis = behind_tls(&mut stage, Topology::Single);
    certificates(&stage, "theirs");
    let (secure, plain) = (redis.url_for("rediss", ""), redis.url());
    for (url, words) in [
        (secure.clone(), ["UnknownIssuer", "?ca=FILE"]),
        (stage.url.replace("ca=ours", "ca=theirs"), ["UnknownIssuer", "did not sign"]),
        (stage.url.replace("cert=ours", "cert=theirs").replace("key=ours", "key=theirs"), ["TLS", "cert=FILE"]),
        (format!("{secure}?ca=ours/ca.pem"), ["TLS", "cert=FILE"]),
        (plain, ["TLS", "rediss://"]),
    ] {
        stage.run(&format!("status --redis {url}")).fails(1, &words);
    }
    stage.run(&format!("status --redis {secure}?ca=missing.pem")).fails(2, &["cannot read missing.pem"]);
}
