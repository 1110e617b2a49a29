//! Finding a plugin, and all that can be wrong with one.

use crate::sketch::returning;
use crate::support::{Plugin, assert_refused, build, c, printed};
use docc_integration::{Compiler, Language, Source};

fn program() -> Source {
    c(r#"int f(void) { return 0; } int main(void) { printf("%d\n", f()); }"#)
}

#[track_caller]
fn assert_broken(arguments: &[&str], words: &[&str]) {
    assert_refused(&program(), &[&Plugin::new("broken", arguments).flag()], words);
}

#[test]
fn a_plugin_is_announced_and_registers_once_however_often_it_is_named() {
    let plugin = Plugin::serving("seven", [returning("f", "", 7)]);
    let twice = format!("{},{}", plugin.flag(), plugin.path().display());
    let built = build(&program(), &["-O2", &twice, &plugin.flag()]);
    assert_eq!(printed(&built), "7\n");
    assert_eq!(
        built.diagnostics().matches("docc: loaded plugin seven 1.2: serves files").count(),
        1
    );
    assert_eq!(plugin.asked(), ["register once", "f () -> (i32)", "main () -> (i32)"]);
}

#[test]
fn a_bare_name_is_found_on_the_library_path_or_in_the_working_directory() {
    let (plugin, source) = (Plugin::serving("seven", [returning("f", "", 7)]), program());
    let compiles = |prepare: &dyn Fn(&mut std::process::Command)| {
        let mut command = Compiler::Docc.command(Language::C);
        command
            .args(["-docc-plugins=libserving.so", "-S", "-emit-llvm", "-O1", "-o-"])
            .arg(source.path());
        prepare(&mut command);
        String::from_utf8(command.output().unwrap().stdout).unwrap().contains("ret i32 7")
    };
    assert!(compiles(&|command| _ = command.env("LD_LIBRARY_PATH", plugin.folder())));
    assert!(compiles(&|command| _ = command.current_dir(plugin.folder())));
    assert!(!compiles(&|_| {}));
}

#[test]
fn the_library_is_missing_or_no_library() {
    let (plugin, source) = (Plugin::new("whole", &[]), program());
    let refuses = |path: &std::path::Path, cause| {
        let path = path.to_str().unwrap();
        assert_refused(
            &source,
            &[&format!("-docc-plugins={path}")],
            &[path, "cannot load it", cause],
        );
    };
    refuses(&plugin.folder().join("absent.so"), "No such file");
    refuses(source.path(), "invalid ELF header");
    refuses(plugin.folder(), "not a whole shared library");
    assert_refused(&source, &[&format!("{},", plugin.flag())], &["an empty name"]);
    let bytes = std::fs::read(plugin.path()).unwrap();
    std::fs::write(plugin.path(), &bytes[..bytes.len() / 4]).unwrap();
    refuses(&plugin.path(), "not a whole shared library");
}

#[test]
fn it_needs_a_symbol_that_nothing_defines() {
    assert_broken(
        &["-DDAMAGE=void absent(void); absent()"],
        &["libserving.so", "undefined symbol: absent"],
    );
}

#[test]
fn the_entry_point_or_a_callback_is_missing() {
    assert_broken(
        &["-Dregister_docc_plugin=other"],
        &["libserving.so", "does not export `register_docc_plugin`"],
    );
    for callback in ["register_plugin_callback", "sdfg_lookup"] {
        let damage = format!("-DDAMAGE=plugin.{callback}.function = 0");
        assert_broken(&[&damage], &["libserving.so", callback, "is missing"]);
    }
    assert_broken(&["-DDAMAGE=plugin.name = 0"], &["libserving.so", "has no name"]);
}

#[test]
fn the_abi_or_llvm_version_differs() {
    assert_broken(&["-DDAMAGE=plugin.abi_version = 2"], &["libserving.so", "ABI version is 2"]);
    assert_broken(&["-DDAMAGE=plugin.abi_version = 0"], &["libserving.so", "ABI version is 0"]);
    assert_broken(&["-DDAMAGE=plugin.llvm_major = 19"], &["libserving.so", "LLVM 19", "LLVM 22"]);
}

#[test]
fn a_callback_throws_or_fails() {
    let throws = |place: &str, what: &str, words| {
        assert_broken(
            &["-x", "c++", "-include", "stdexcept", &format!("-D{place}=throw {what}")],
            words,
        );
    };
    throws(
        "REGISTER",
        r#"std::runtime_error("no fuel")"#,
        &["`broken`", "threw an exception: no fuel"],
    );
    throws("REGISTER", "3", &["`broken`", "threw an exception"]);
    throws(
        "DAMAGE",
        r#"std::logic_error("early")"#,
        &["libserving.so", "threw an exception: early"],
    );
    assert_broken(
        &[r#"-DREGISTER=context->call.fail(&context->call, "no licence")"#],
        &["`broken`: no licence"],
    );
}

#[test]
fn a_key_is_registered_twice() {
    let dispatcher = "&(docc_dispatcher){.emit = {(void *)do_nothing}}";
    let entries = [
        ("library node serializer `k`", r#"library_node_serializer(context, "k", (docc_payload_callback){(void *)do_nothing}, (docc_payload_callback){0})"#.to_owned()),
        ("library node dispatcher `k` for the target `*`", format!(r#"library_node_dispatcher(context, "k", "*", {dispatcher})"#)),
        ("map dispatcher `k`", format!(r#"map_dispatcher(context, "k", {dispatcher})"#)),
        ("reduce dispatcher `k`", format!(r#"reduce_dispatcher(context, "k", {dispatcher})"#)),
        ("node dispatcher `For` for the target `t`", format!(r#"node_dispatcher(context, DOCC_NODE_FOR, "t", {dispatcher})"#)),
        ("scheduler `k`", r#"scheduler(context, "k", (docc_nest_callback){do_nothing})"#.into()),
        ("target `k`", r#"target(context, "k", 0, 0, "processor", false)"#.into()),
        ("tile target `k`", r#"tile_target(context, "k", (docc_tiling_callback){(void *)do_nothing})"#.into()),
        ("option `k`", r#"option(context, "k", DOCC_OPTION_SWITCH, 0, "")"#.into()),
    ];
    for (key, call) in entries {
        let register = format!("-DREGISTER=context->add_{call}");
        let [first, second] = ["first", "second"].map(|name| Plugin::new(name, &[&register]));
        assert_refused(
            &program(),
            &[&first.flag(), &second.flag()],
            &["`second`", key, "registered twice"],
        );
    }
    let built_in = r#"-DREGISTER=context->add_option(context, "tune", DOCC_OPTION_SWITCH, 0, "")"#;
    assert_broken(&[built_in], &["`broken`", "the option `tune` is registered twice"]);
}

#[test]
fn an_entry_is_malformed() {
    let adds = |call: &str, cause| {
        assert_broken(&[&format!("-DREGISTER=context->add_{call}")], &["`broken`", cause])
    };
    adds(
        r#"target(context, "t", (const char *[]){"absent"}, 1, "processor", true)"#,
        "unknown scheduler `absent`",
    );
    adds(r#"target(context, "t", 0, 0, "absent", true)"#, "unknown tile target `absent`");
    adds(r#"target(context, "none", 0, 0, "processor", true)"#, "no target can be named `none`");
    adds(r#"option(context, "a=b", DOCC_OPTION_SWITCH, 0, "")"#, "the name `a=b` must be");
    adds(r#"option(context, 0, DOCC_OPTION_SWITCH, 0, "")"#, "null for a string");
    adds(r#"option(context, "k", 99, 0, "")"#, "99 is no kind of option");
    adds(r#"scheduler(context, "k", (docc_nest_callback){0})"#, "a null callback");
    adds(r#"map_dispatcher(context, "k", &(docc_dispatcher){0})"#, "neither callback");
    adds(r#"map_dispatcher(context, "k", 0)"#, "null where there must be data");
}
