// The eight registries. No key may be registered twice, by any plugin.
#pragma once

#include <sdfg/plugins/callback.h>
#include <sdfg/plugins/handles.h>

#include <cstdint>
#include <string>
#include <vector>

namespace sdfg::plugins {

// In place of a target's name: every target that has no entry of its own.
inline constexpr const char *any_target = DOCC_ANY_TARGET;

// How to lower a node. At least one is set, and `rewrite` is asked first.
struct Dispatcher {
  Callback<Rewrite> rewrite = {};
  Callback<Emitter> emit = {};

  docc_dispatcher raw() const { return {rewrite.raw(), emit.raw()}; }
};

enum class NodeKind : std::uint32_t {
  Block = DOCC_NODE_BLOCK,
  For = DOCC_NODE_FOR,
  IfElse = DOCC_NODE_IF_ELSE,
  While = DOCC_NODE_WHILE,
  Sequence = DOCC_NODE_SEQUENCE,
};

// What -docc-tune selects.
struct Target {
  // By name, in the order in which they run.
  std::vector<std::string> schedulers = {};
  // The tile target that cuts contractions up.
  std::string tiles = "processor";
  // The schedulers shape the outermost map to be shared out.
  bool is_parallel = false;
};

class Registry {
public:
  explicit Registry(docc_context *context) : context_(context) {}

protected:
  template <class Function, class... Arguments>
  void run(Function docc_context::*function, const Arguments &...arguments) const {
    (context_->*function)(context_, detail::lower(arguments)...);
  }

private:
  docc_context *context_;
};

struct LibraryNodeSerializerRegistry : Registry {
  // `read` checks a node from outside, and may bring its payload up to date.
  void add(const std::string &code, Callback<Payload> read, Callback<Payload> write = {}) const {
    run(&docc_context::add_library_node_serializer, code, read, write);
  }
};

struct LibraryNodeDispatcherRegistry : Registry {
  void add(const std::string &code, const std::string &target, const Dispatcher &how) const {
    docc_dispatcher raw = how.raw();
    run(&docc_context::add_library_node_dispatcher, code, target, &raw);
  }
};

struct MapDispatcherRegistry : Registry {
  void add(const std::string &schedule, const Dispatcher &how) const {
    docc_dispatcher raw = how.raw();
    run(&docc_context::add_map_dispatcher, schedule, &raw);
  }
};

struct ReduceDispatcherRegistry : Registry {
  void add(const std::string &schedule, const Dispatcher &how) const {
    docc_dispatcher raw = how.raw();
    run(&docc_context::add_reduce_dispatcher, schedule, &raw);
  }
};

struct NodeDispatcherRegistry : Registry {
  void add(NodeKind kind, const std::string &target, const Dispatcher &how) const {
    docc_dispatcher raw = how.raw();
    run(&docc_context::add_node_dispatcher, kind, target, &raw);
  }
};

struct SchedulerRegistry : Registry {
  void add(const std::string &name, Callback<Nest> schedule) const {
    run(&docc_context::add_scheduler, name, schedule);
  }
  // Adds -docc-tune=`name`.
  void add_target(const std::string &name, const Target &target) const {
    std::vector<const char *> schedulers;
    for (const std::string &one : target.schedulers) schedulers.push_back(detail::c_string(one));
    run(&docc_context::add_target, name, schedulers.data(), schedulers.size(), target.tiles,
        target.is_parallel);
  }
};

struct TileTargetRegistry : Registry {
  void add(const std::string &name, Callback<Tiling> choose) const {
    run(&docc_context::add_tile_target, name, choose);
  }
};

// Each adds -docc-`name`, whose value any later callback can read from its handle.
struct OptionRegistry : Registry {
  void add_switch(const std::string &name, const std::string &help) const {
    run(&docc_context::add_option, name, DOCC_OPTION_SWITCH, nullptr, help);
  }
  void add_integer(const std::string &name, const std::string &help) const {
    run(&docc_context::add_option, name, DOCC_OPTION_INTEGER, nullptr, help);
  }
  void add_real(const std::string &name, const std::string &help) const {
    run(&docc_context::add_option, name, DOCC_OPTION_REAL, nullptr, help);
  }
  void add_text(const std::string &name, const std::string &placeholder,
                const std::string &help) const {
    run(&docc_context::add_option, name, DOCC_OPTION_TEXT, placeholder, help);
  }
  void add_choice(const std::string &name, const std::vector<std::string> &choices,
                  const std::string &help) const {
    std::string all;
    for (const std::string &choice : choices) all.append(all.empty() ? "" : "|").append(choice);
    run(&docc_context::add_option, name, DOCC_OPTION_CHOICE, all, help);
  }
};

class Context : public Handle<docc_context, docc_context_callback> {
public:
  using Handle::Handle;

  LibraryNodeSerializerRegistry &get_library_node_serializer_registry() { return serializers_; }
  LibraryNodeDispatcherRegistry &get_library_node_dispatcher_registry() { return library_nodes_; }
  MapDispatcherRegistry &get_map_dispatcher_registry() { return maps_; }
  ReduceDispatcherRegistry &get_reduce_dispatcher_registry() { return reductions_; }
  NodeDispatcherRegistry &get_node_dispatcher_registry() { return nodes_; }
  SchedulerRegistry &get_scheduler_registry() { return schedulers_; }
  TileTargetRegistry &get_tile_target_registry() { return tiles_; }
  OptionRegistry &option_registry() { return options_; }

private:
  LibraryNodeSerializerRegistry serializers_{Registry(raw())};
  LibraryNodeDispatcherRegistry library_nodes_{Registry(raw())};
  MapDispatcherRegistry maps_{Registry(raw())};
  ReduceDispatcherRegistry reductions_{Registry(raw())};
  NodeDispatcherRegistry nodes_{Registry(raw())};
  SchedulerRegistry schedulers_{Registry(raw())};
  TileTargetRegistry tiles_{Registry(raw())};
  OptionRegistry options_{Registry(raw())};
};

} // namespace sdfg::plugins
