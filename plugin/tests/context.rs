//! Flags and registries.

use docc_plugin::{ANY_TARGET, Context, LibrarySerializer, OptionKind, Options, Registry};
use docc_sdfg::{Builder, LibraryNode, Operation, OperationKind, Sdfg, json};

fn parse(flags: &[&str]) -> Result<Options, String> {
    let mut context = Context::with(&[]);
    let declared = [
        ("fast", OptionKind::Switch),
        ("dir", OptionKind::Text("DIR".into())),
        ("mode", OptionKind::Choice(vec!["a".into(), "b".into()])),
        ("size", OptionKind::Integer),
        ("weight", OptionKind::Real),
    ];
    declared.into_iter().for_each(|(name, kind)| context.options.declare(name, kind, "").unwrap());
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
        "unknown flag `-docc-slow`; the flags are -docc-dir=DIR, -docc-fast, -docc-mode=a|b, \
         -docc-size=INTEGER, -docc-weight=NUMBER"
    );
    assert_eq!(error("mode=c"), "`-docc-mode` does not take `c`; write -docc-mode=a|b");
    assert_eq!(error("fast=1"), "`-docc-fast` does not take `1`; write -docc-fast");
    assert_eq!(error("size=1.5"), "`-docc-size` does not take `1.5`; write -docc-size=INTEGER");
    assert_eq!(
        error("weight=nan"),
        "`-docc-weight` does not take `nan`; write -docc-weight=NUMBER"
    );
    assert_eq!(error("dir="), "`-docc-dir` needs a value; write -docc-dir=DIR");
}

#[test]
fn a_targets_own_entry_comes_before_the_general_one() {
    let mut registry = Registry::<(String, String), str>::new("entry");
    registry.add(("a".into(), ANY_TARGET.into()), "general".into()).unwrap();
    registry.add(("a".into(), "gpu".into()), "own".into()).unwrap();
    let again = registry.add(("a".into(), "gpu".into()), "other".into()).unwrap_err();
    assert_eq!(again.to_string(), "the entry `a` for the target `gpu` is registered twice");
    assert_eq!(registry.for_target("a".into(), "gpu"), Some("own"));
    assert_eq!(registry.for_target("a".into(), "cpu"), Some("general"));
    assert_eq!(registry.for_target("b".into(), "gpu"), None);
}

#[test]
fn a_stored_library_node_needs_its_serializer() {
    struct NeedsAnInput;
    impl LibrarySerializer for NeedsAnInput {
        fn read(&self, _: &Sdfg, node: &Operation) -> Result<Option<serde_json::Value>, String> {
            node.inputs.first().map(|_| None).ok_or("it has no input".into())
        }
    }
    let node = Operation::new(OperationKind::Library(LibraryNode::plain("beep")), Vec::new(), None);
    let stored = json::write(&Builder::function("f", Vec::new(), |builder| builder.push(node)));
    let mut context = Context::with(&[]);
    assert_eq!(
        context.read_sdfg(&stored).unwrap_err(),
        "library node `beep`: no plugin defines it"
    );
    context.library_serializers.add("beep", Box::new(NeedsAnInput)).unwrap();
    assert_eq!(context.read_sdfg(&stored).unwrap_err(), "library node `beep`: it has no input");
}
