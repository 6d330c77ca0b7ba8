//! Corium's Rust peer, driven by lines of text: `rust-peer ENDPOINT DATABASE`.
//! Each line of input is a command, and gets one line back: `ok EDN` or `error MESSAGE`.

use std::error::Error;
use std::io::stdin;

use corium_peer::{ConnectConfig, Connection};
use corium_query::edn::read_one;
use corium_query::{q_str, QInput};

async fn answer(peer: &Connection, line: &str) -> Result<String, Box<dyn Error>> {
    let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
    Ok(match command {
        "basis" => peer.basis_t().to_string(),
        "index-basis" => peer.index_basis_t().to_string(),
        // Waits for the subscription alone, with no call to the server.
        "await" => peer.sync_to(rest.parse()?).await?.basis_t().to_string(),
        "sync" => peer.sync().await?.basis_t().to_string(),
        "datom-count" => peer.status().await?.datom_count.to_string(),
        "query" => q_str(rest, &[QInput::Db(&peer.db())])?.to_string(),
        "transact" | "transact-at" => {
            let (expected, forms) = match (command, rest.split_once(' ')) {
                ("transact-at", Some((t, forms))) => (Some(t.parse()?), forms),
                _ => (None, rest),
            };
            let forms = read_one(forms)?.as_seq().ok_or("not a vector")?.to_vec();
            peer.transact_at(forms, expected).await?.basis_t.to_string()
        }
        _ => return Err(format!("unknown command {command}").into()),
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().collect();
    let [_, endpoint, database] = args.as_slice() else {
        return Err("usage: rust-peer ENDPOINT DATABASE".into());
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let peer = runtime.block_on(Connection::connect(ConnectConfig::new(endpoint, database)))?;
    for line in stdin().lines() {
        match runtime.block_on(answer(&peer, &line?)) {
            Ok(value) => println!("ok {value}"),
            Err(error) => println!("error {}", error.to_string().replace('\n', " ")),
        }
    }
    Ok(())
}
