//! Made-up events, for trying a receiver.

use super::{Contract, TEST_EVENT_TYPE};
use crate::Environment;

impl Contract {
    /// The type and data of each event that `name` stands for: a scenario, an event type or a test
    /// send. They are checked and completed as at publish. `own_data`, which must be valid JSON,
    /// replaces a type's example.
    pub fn example_events(
        &self,
        name: &str,
        own_data: Option<&str>,
        environment: Environment,
        max_depth: usize,
    ) -> Result<Vec<(String, String)>, String> {
        let checked = |event_type: &str, data: &str| {
            let data = self.check_data(event_type, data, environment, &[], max_depth);
            Ok((event_type.to_owned(), data.map_err(|error| error.to_string())?.into_owned()))
        };
        let scenario = self.scenarios.iter().find(|scenario| scenario.name == name);
        if let Some(data) = own_data {
            if scenario.is_some() || name == TEST_EVENT_TYPE {
                return Err(format!("`{name}` has its own data; data goes with an event type"));
            }
            return Ok(vec![checked(name, data)?]);
        }
        if let Some(scenario) = scenario {
            return scenario.events.iter().map(|it| checked(&it.event_type, &it.data)).collect();
        }
        if let Some(example) = self.example_data(name, environment) {
            return Ok(vec![(name.into(), example)]);
        }
        if self.event_types().is_empty() {
            return Ok(vec![checked(name, &self.test_data(environment))?]);
        }
        let scenarios = self.scenarios.iter().map(|scenario| scenario.name.as_str());
        let types = self.event_types().iter().map(|declared| declared.name.as_str());
        let names: Vec<_> = scenarios.chain(types).chain([TEST_EVENT_TYPE]).collect();
        Err(format!("the contract `{}` has no `{name}`; it has {}", self.name, names.join(", ")))
    }
}
