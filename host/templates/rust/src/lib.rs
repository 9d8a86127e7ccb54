use jobcell_guest::{Failure, Result};
use serde::{Deserialize, Serialize};

// A class that you add here goes in handler.toml too.
jobcell_guest::handlers! {
    "{{name}}" => greet,
}

#[derive(Deserialize)]
struct Params {
    name: String,
}

#[derive(Serialize)]
struct Reply {
    greeting: String,
}

/// An error passed up with `?` retries the job; a discard gives up on it at once.
fn greet(Params { name }: Params) -> Result<Reply> {
    if name.is_empty() {
        return Err(Failure::discard("there is nobody to greet"));
    }
    let greeting = format!("Hello, {name}!");
    Ok(Reply { greeting })
}

#[cfg(test)]
mod tests {
    use super::*;
    use jobcell_guest::json;

    #[test]
    fn greets_by_name() {
        let reply = HANDLERS.call("{{name}}", json!({"name": "Ada"}));
        assert_eq!(reply, Ok(json!({"greeting": "Hello, Ada!"})));
    }
}
