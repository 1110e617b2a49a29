//! Flags and registries.

use docc_plugin::{ANY_TARGET, Context, LibrarySerializer, OptionKind, Options, Registry};
use docc_sdfg::{Builder, LibraryNode, Operation, OperationKind, json};

fn parse(flags: &[&str]) -> Result<Options, String> {
    let mut context = Context::default();
    context.options.declare("fast", OptionKind::Switch);
    context.options.declare("dir", OptionKind::Text("DIR"));
    context.options.declare("mode", OptionKind::Choice(vec!["a".into(), "b".into()]));
    let flags: Vec<Vec<u8>> = flags.iter().map(|flag| flag.as_bytes().to_vec()).collect();
    context.options.parse(&flags).map_err(|error| error.to_string())
}

#[test]
fn the_last_value_wins_and_text_stays_whole() {
    let options = parse(&["mode=a", "dir=x=y, z", "mode=b"]).unwrap();
    assert_eq!(options.value("mode").unwrap(), "b");
    assert_eq!(options.value("dir").unwrap(), "x=y, z");
    assert!(!options.is_set("fast"));
}

#[test]
fn errors_list_what_is_valid() {
    let error = |flag| parse(&[flag]).unwrap_err();
    assert_eq!(
        error("slow"),
        "unknown flag `-docc-slow`; the flags are -docc-dir=DIR, -docc-fast, -docc-mode=a|b"
    );
    assert_eq!(error("mode=c"), "`-docc-mode` does not take `c`; write -docc-mode=a|b");
    assert_eq!(error("fast=1"), "`-docc-fast` does not take `1`; write -docc-fast");
    assert_eq!(error("dir="), "`-docc-dir` needs a value; write -docc-dir=DIR");
}

#[test]
fn a_targets_own_entry_comes_before_the_general_one() {
    let mut registry = Registry::<(u8, String), str>::default();
    registry.add((1, ANY_TARGET.into()), "general".into());
    registry.add((1, "gpu".into()), "own".into());
    assert_eq!(registry.for_target(1, "gpu"), Some("own"));
    assert_eq!(registry.for_target(1, "cpu"), Some("general"));
    assert_eq!(registry.for_target(2, "gpu"), None);
}

#[test]
fn a_stored_library_node_needs_its_serializer() {
    struct NeedsAnInput;
    impl LibrarySerializer for NeedsAnInput {
        fn check(&self, _: &LibraryNode, edges: &Operation) -> Result<(), String> {
            edges.inputs.first().map(drop).ok_or("it has no input".into())
        }
    }
    let node = Operation::new(OperationKind::Library(LibraryNode::plain("beep")), Vec::new(), None);
    let stored = json::write(&Builder::function("f", Vec::new(), |builder| builder.push(node)));
    let mut context = Context::default();
    assert_eq!(
        context.read_sdfg(&stored).unwrap_err(),
        "library node `beep`: no plugin defines it"
    );
    context.library_serializers.add("beep", Box::new(NeedsAnInput));
    assert_eq!(context.read_sdfg(&stored).unwrap_err(), "library node `beep`: it has no input");
}
