//! A schema as a table of its fields.

use askama::Template;
use serde_json::Value;

use super::type_name::{TypeName, items, referred_name, variants};
use crate::features::help::markdown;

/// A named schema, a body, or the parameters in one part of the URL.
#[derive(Default, Template)]
#[template(path = "help/schema.html")]
pub struct Schema {
    pub heading: String,
    /// Whether the heading is a name that types link to.
    is_named: bool,
    /// HTML.
    description: String,
    /// For a schema that has no fields to show.
    type_name: Option<TypeName>,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    type_name: TypeName,
    is_required: bool,
    /// HTML.
    description: String,
    /// Its default and its limits.
    notes: String,
}

/// The fields of an object. Anything else has none.
pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// As HTML. That of an optional reference is written on the reference.
pub fn description(schema: &Value) -> String {
    let text = [schema].into_iter().chain(variants(schema)).find_map(|schema| schema["description"].as_str());
    markdown::to_html(text.unwrap_or(""), &|_| None)
}

impl Schema {
    pub fn named(name: &str, components: &Value) -> Self {
        let schema = &components[name];
        let mut fields = Vec::new();
        add_merged_fields(&mut fields, schema, components, &[name], true);
        Self { is_named: true, description: description(schema), ..Self::new(name.to_owned(), schema, fields) }
    }

    /// `schema` is null where there is no body, or nothing is said of it.
    pub fn of_body(heading: String, schema: &Value) -> Self {
        let mut fields = Vec::new();
        add_fields(&mut fields, schema, "", true);
        Self::new(heading, schema, fields)
    }

    pub fn of_parameters(heading: &str, parameters: &[&Value]) -> Self {
        let field = |parameter: &&Value| {
            let name = parameter["name"].as_str().unwrap_or("").to_owned();
            let field = Field::new(name, &parameter["schema"], parameter["required"] == true);
            Field { description: description(parameter), ..field }
        };
        Self::new(heading.to_owned(), &Value::Null, parameters.iter().map(field).collect())
    }

    fn new(heading: String, schema: &Value, fields: Vec<Field>) -> Self {
        let type_name = (fields.is_empty() && !schema.is_null()).then(|| TypeName::of(schema));
        Self { heading, type_name, fields, ..Self::default() }
    }

    /// The names of the schemas that it links to.
    pub fn references(&self) -> impl Iterator<Item = &str> {
        self.type_name.iter().chain(self.fields.iter().map(|field| &field.type_name)).flat_map(TypeName::references)
    }
}

/// Adds the fields of the named schemas that this one is made of too. `open` are those on the way here.
fn add_merged_fields(fields: &mut Vec<Field>, schema: &Value, components: &Value, open: &[&str], is_certain: bool) {
    if let Some(name) = referred_name(schema).filter(|name| !open.contains(name)) {
        add_merged_fields(fields, &components[name], components, &[open, &[name][..]].concat(), is_certain);
    }
    for part in items(&schema["allOf"]) {
        add_merged_fields(fields, part, components, open, is_certain);
    }
    for variant in variants(schema) {
        add_merged_fields(fields, variant, components, open, false);
    }
    add_own_fields(fields, schema, "", is_certain);
}

/// Adds the fields that are written out in the schema, each named by its way down from `parent`.
fn add_fields(fields: &mut Vec<Field>, schema: &Value, parent: &str, is_certain: bool) {
    for part in items(&schema["allOf"]) {
        add_fields(fields, part, parent, is_certain);
    }
    for variant in variants(schema) {
        add_fields(fields, variant, parent, false);
    }
    add_own_fields(fields, schema, parent, is_certain);
}

fn add_own_fields(fields: &mut Vec<Field>, schema: &Value, parent: &str, is_certain: bool) {
    let below = |name: &str| if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") };
    for (name, property) in entries(&schema["properties"]) {
        let is_required = is_certain && items(&schema["required"]).iter().any(|required| required == name);
        fields.push(Field::new(below(name), property, is_required));
        add_fields(fields, property, &below(name), true);
    }
    if let Some(item) = schema.get("items") {
        add_fields(fields, item, &format!("{parent}[]"), true);
    }
    if let Some(value) = schema.get("additionalProperties") {
        add_fields(fields, value, &below("*"), true);
    }
}

impl Field {
    fn new(name: String, schema: &Value, is_required: bool) -> Self {
        let note = |label: &str, value: &Value| (!value.is_null()).then(|| format!("{label} {value}."));
        let notes = [
            note("The default is", &schema["default"]),
            // Every unsigned number has the minimum 0.
            note("At least", &schema["minimum"]).filter(|_| schema["minimum"].as_f64() != Some(0.0)),
            note("At most", &schema["maximum"]),
            (schema["writeOnly"] == true).then(|| "No reply shows it.".to_owned()),
        ];
        let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(" ");
        Self { name, type_name: TypeName::of(schema), is_required, description: description(schema), notes }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_fields_of_merged_and_nested_objects_share_one_table() {
        let object = |name: &str, schema: Value| json!({"required": [name], "properties": {name: schema}});
        let size = json!({"type": "integer", "default": 50, "minimum": 0, "maximum": 1000});
        let components = json!({
            "Base": object("id", json!({"$ref": "#/components/schemas/Id"})),
            "Extra": object("note", json!({"type": "string"})),
            "Whole": {"allOf": [
                {"$ref": "#/components/schemas/Base"},
                {"oneOf": [{"type": "null"}, {"$ref": "#/components/schemas/Extra"}]},
                object("pages", json!({"type": "array", "items": object("size", size)})),
            ]},
        });
        let schema = Schema::named("Whole", &components);
        let fields: Vec<_> = schema.fields.iter().map(|field| (field.name.as_str(), field.is_required)).collect();
        assert_eq!(fields, [("id", true), ("note", false), ("pages", true), ("pages[].size", true)]);
        assert_eq!(schema.fields[3].notes, "The default is 50. At most 1000.");
        assert_eq!(Vec::from_iter(schema.references()), ["Id"]);
    }
}
