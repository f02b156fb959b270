//! Names that keep one run's topics and groups apart from everyone else's.

use serde_json::Value;

use crate::source::sim::Scenario;

/// Everything that the lab commands create, and all that they delete, starts with this.
pub const PREFIX: &str = "whylag-lab-";

/// `whylag-lab-k3x9q2-`.
pub fn unique_prefix() -> String {
    let run: String = (0..6).map(|_| fastrand::digit(36)).collect();
    format!("{PREFIX}{run}-")
}

/// The scenario with the prefix before every topic and group name.
pub fn prefixed(scenario: &Scenario, prefix: &str) -> Scenario {
    // Going by key, rather than by action, means that no new action can be overlooked.
    fn rename(value: &mut Value, is_name: bool, prefix: &str) {
        match value {
            Value::String(name) if is_name => name.insert_str(0, prefix),
            Value::Array(items) => items.iter_mut().for_each(|v| rename(v, is_name, prefix)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    let is_name =
                        matches!(&**key, "name" | "group" | "topic") || key.ends_with("topics");
                    rename(field, is_name, prefix);
                }
            }
            _ => {}
        }
    }
    let mut value = serde_json::to_value(scenario).expect("plain data");
    rename(&mut value, false, prefix);
    serde_json::from_value(value).expect("only names have changed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_gets_the_prefix_and_nothing_else_does() {
        let text = r#"
            topic = [{ name = "@a" }, { name = "@b" }]
            action = [
                { at = "1s", do = "poison", group = "@g", topic = "@a", partition = 0 },
                { at = "2s", do = "subscribe", group = "@g", topics = ["@b"] },
            ]
            [[group]]
            name = "@g"
            topics = ["@a"]
            former_topics = ["@b"]
            member = [{ number = 0, topics = ["@b"], host = "h" }]
        "#;
        let named = |prefix| toml::from_str::<Scenario>(&text.replace('@', prefix)).unwrap();
        assert_eq!(prefixed(&named(""), "run-"), named("run-"));
    }
}
