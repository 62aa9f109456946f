#include <gmock/gmock.h>

#include "tests/debuginfo/loaded_program.h"
#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::Values;

class Build : public testing::TestWithParam<const char*> {
 protected:
  // Such as "d_from: double*".
  static std::string describe(const Variable& variable) { return variable.name + ": " + variable.type->name; }

  Variable variable_in(const char* shape) {
    const Call call = program.run(shape);
    const auto variable = info.variable_at(call.id, call.pointer);
    if (!variable) throw std::runtime_error(std::string("no variable in ") + shape);
    return *variable;
  }

  std::string pointer_in(const char* shape) {
    const Call call = program.run(shape);
    const auto pointers = info.pointers_into(call.id, call.pointer, call.pointer);
    return pointers.empty() ? "nothing" : describe(pointers[0]);
  }

  std::string allocated_in(const char* shape) {
    const Type* type = info.allocated_type(program.run(shape).stack);
    return type == nullptr ? "nothing" : type->name + " of " + std::to_string(type->size);
  }

  Use result_use_in(const char* shape) {
    const Call call = program.run(shape);
    return info.result_use(call.id, call.stack);
  }

  Use null_test_in(const char* shape) {
    const Call call = program.run(shape);
    return info.null_test(call.id, call.stack, call.pointer);
  }

  LoadedProgram program{GetParam()};
  HostProgram& info = program.info();
};

std::string build_name(const testing::TestParamInfo<const char*>& info) { return info.param; }

using AnyBuild = Build;
INSTANTIATE_TEST_SUITE_P(Host, AnyBuild,
                         Values("gcc_O0", "gcc_O2", "clang_O0", "clang_O2", "gcc_split", "gcc_separate", "gcc_symbols",
                                "gcc_stripped"),
                         build_name);

TEST_P(AnyBuild, FollowsTheResult) {
  for (const char* shape :
       {"dropped", "dropped_in_loop", "dropped_before_helper", "dropped_by_caller", "dropped_by_caller_later",
        "dropped_by_helper", "stored_and_never_read", "stored_in_unread_static", "overwritten_first"}) {
    EXPECT_EQ(result_use_in(shape), Use::Discarded) << shape;
  }
  for (const char* shape : {"tested", "given_to_library", "given_to_helper", "given_through_helper", "tested_by_caller",
                            "tested_by_caller_later", "tested_after_loop", "tested_on_one_path",
                            "tested_after_leaf_call", "returned_in_struct"}) {
    EXPECT_EQ(result_use_in(shape), Use::Used) << shape;
  }
  for (const char* shape :
       {"stored_in_global", "stored_in_static", "stored_in_struct", "stored_in_array", "stored_for_lambda"}) {
    EXPECT_NE(result_use_in(shape), Use::Discarded) << shape;
  }
}

TEST_P(AnyBuild, FindsNullTests) {
  for (const char* shape :
       {"null_tested_at_once", "null_tested_by_caller", "null_tested_by_owner", "null_tested_by_helper",
        "null_tested_by_method", "null_tested_in_array", "null_tested_in_global"}) {
    EXPECT_EQ(null_test_in(shape), Use::Used) << shape;
  }
  for (const char* shape : {"null_never_tested", "another_pointer_tested"})
    EXPECT_EQ(null_test_in(shape), Use::Discarded) << shape;
}

using DebugBuild = Build;
INSTANTIATE_TEST_SUITE_P(Host, DebugBuild,
                         Values("gcc_O0", "gcc_O2", "clang_O0", "clang_O2", "gcc_split", "clang_split", "gcc_separate",
                                "gcc_lto"),
                         build_name);

MATCHER_P2(IsAt, function, mark, "") {
  *result_listener << arg.function << " at " << arg.file << ":" << arg.line;
  return arg.function == function && arg.file.ends_with("programs/host.cu") && arg.line == line_of("host.cu", mark) &&
         arg.owner == Owner::User;
}

TEST_P(DebugBuild, LocatesInlinedAndTailCalls) {
  const auto& method = info.frames(program.run("inlined_method").stack);
  EXPECT_THAT(method.at(0), IsAt("geometry::Grid<float>::clear", "in method"));
  EXPECT_THAT(method.at(1), IsAt("inlined_method_body", "calls method"));

  const Location lambda = info.locate(program.run("in_lambda").stack);
  EXPECT_THAT(lambda.function, EndsWith("lambda"));
  EXPECT_EQ(lambda.line, line_of("host.cu", "in lambda"));

  const auto& tail = info.frames(program.run("tail_calls").stack);
  EXPECT_THAT(tail.at(0), IsAt("clear_last", "tail call"));
  EXPECT_THAT(tail.at(1), IsAt("clear_twice_as_much", "outer tail call"));
  EXPECT_THAT(tail.at(2), IsAt("tail_calls_body", "makes tail calls"));
}

TEST_P(DebugBuild, NamesWhatLivesAtAnAddress) {
  const Variable counts = variable_in("local_through_wrapper");
  EXPECT_EQ(describe(counts), "d_counts: unsigned long*");
  EXPECT_EQ(counts.declared.line, line_of("host.cu", "declares d_counts"));

  const Variable weights = variable_in("field_of_local");
  EXPECT_EQ(describe(weights), "table.weights: double*");
  EXPECT_EQ(weights.outer_type->name, "Table");
  EXPECT_EQ(weights.address, weights.outer_address + 8);
  EXPECT_EQ(weights.outer_size, 32);

  EXPECT_EQ(describe(variable_in("field_of_global")), "global_tables[2].weights: double*");
  EXPECT_EQ(describe(variable_in("field_behind_pointer")), "d_tables[2].tags[1][2]: short");
  EXPECT_EQ(describe(variable_in("field_behind_global_pointer")), "d_table->rows: int");
  EXPECT_EQ(variable_in("slot_shared_with_later_array").outer_size, 16);
  EXPECT_EQ(variable_in("slot_shared_with_earlier_array").outer_size, 512);
  const Call temporary = program.run("slot_lent_to_temporary");
  EXPECT_FALSE(info.variable_at(temporary.id, temporary.pointer));
}

TEST_P(DebugBuild, NamesTheArgumentThatHoldsAPointer) {
  EXPECT_EQ(pointer_in("typed_pointer_outside_wrapper"), "d_levels: short*");
  EXPECT_EQ(pointer_in("pointer_with_alias"), "d_flags: int*");
  EXPECT_EQ(pointer_in("pointer_in_member"), "data: double*");
  EXPECT_EQ(pointer_in("pointer_in_member_on_heap"), "data: double*");
  EXPECT_EQ(pointer_in("pointer_in_global"), "d_global: float*");
  EXPECT_EQ(pointer_in("pointer_in_vector"), "heights: float*");
  EXPECT_EQ(pointer_in("pointer_in_unique_ptr"), "ranks: long*");
  EXPECT_EQ(pointer_in("pointer_in_std_array"), "d_halves[1]: int*");
  EXPECT_EQ(pointer_in("pointer_in_capture"), "d_copy: float*");
}

TEST_P(DebugBuild, KnowsTypesAndTexts) {
  EXPECT_EQ(allocated_in("allocator_of_builtin"), "unsigned long of 8");
  EXPECT_THAT(allocated_in("allocator_of_struct"), testing::MatchesRegex("Grid<.*> of 8"));
  EXPECT_EQ(allocated_in("allocating_template"), "double of 8");
  EXPECT_EQ(allocated_in("field_of_local"), "nothing");

  const StackId stack = program.run("size_in_variable").stack;
  EXPECT_THAT(info.argument_texts(stack, "cudaMemset"), ElementsAre("somewhere", "0", "bytes + doubled"));
  const Initializer bytes = info.initializer_of(stack, "bytes").value();
  EXPECT_EQ(bytes.text, "count * sizeof(float)");
  EXPECT_EQ(bytes.location.line, line_of("host.cu", "declares bytes"));
  EXPECT_FALSE(info.initializer_of(stack, "doubled"));
}

using SymbolsOnly = Build;
INSTANTIATE_TEST_SUITE_P(Host, SymbolsOnly, Values("gcc_symbols"), build_name);

TEST_P(SymbolsOnly, StillNamesFunctionsAndTypes) {
  const Location place = info.locate(program.run("in_lambda").stack);
  EXPECT_EQ(place.function, "in_lambda_body::lambda");
  EXPECT_EQ(place.file, "");
  EXPECT_EQ(allocated_in("allocator_of_builtin"), "unsigned long of 8");
  EXPECT_EQ(allocated_in("allocating_template"), "double of 8");
  EXPECT_EQ(pointer_in("pointer_in_vector"), "nothing");
}

using NvccBuild = Build;
INSTANTIATE_TEST_SUITE_P(Nvcc, NvccBuild, Values("nvcc_O0", "nvcc_O2", "nvcc_clang", "nvcc_symbols"), build_name);

TEST_P(NvccBuild, LooksPastStubsAndWrappers) {
  const bool has_lines = std::string_view(GetParam()) != "nvcc_symbols";
  const std::array<std::string, 3> cases[] = {{"launch_in_namespace", "launch_in_namespace", "launches advance"},
                                              {"launch_template", "launch_template", "launches fill"},
                                              {"launch_as_tail_call", "launch_last", "launches plain"},
                                              {"allocate_typed", "allocate_typed", "allocates colours"}};
  for (const auto& [shape, function, mark] : cases) {
    const StackId stack = program.run(shape).stack;
    EXPECT_EQ(info.locate(stack).function, function);
    EXPECT_EQ(info.locate(stack).line, has_lines ? line_of("launches.cu", mark) : 0) << shape;
    EXPECT_EQ(info.result_use(0, stack), Use::Discarded) << shape;
    EXPECT_FALSE(info.made_by_library(stack));
  }
  EXPECT_EQ(allocated_in("allocate_typed"), "float4 of 16");
  EXPECT_EQ(pointer_in("launch_in_namespace"), has_lines ? "d_particles: Particle*" : "nothing");
  EXPECT_EQ(info.type_named("Particle const*")->target->size, has_lines ? 16 : 0);
}

TEST_P(NvccBuild, TellsDeviceVariablesFromTheHosts) {
  const Address third = program.run("clear_constant").pointer;
  const GlobalSymbol constant = info.global_at(third).value();
  EXPECT_EQ(constant.name, "coefficients");
  EXPECT_EQ(constant.address, third - 8);
  EXPECT_EQ(constant.size, 64);
  EXPECT_TRUE(constant.device_variable);
  EXPECT_TRUE(info.global_at(program.run("clear_counter").pointer).value().device_variable);
  EXPECT_FALSE(info.global_at(program.run("clear_host_table").pointer).value().device_variable);
}

// ---- Without a program

class Events : public testing::Test {
 protected:
  // A stack with one frame in each of these objects.
  StackId stack_through(const std::vector<std::string>& paths, const std::string& script = "") {
    StackSeen stack{.id = ++last_, .script_file = script, .script_line = 7};
    for (const std::string& path : paths) {
      next_ += 0x10000;
      info.observe(ObjectLoaded{next_, next_, next_ + 0x10000, path, path.starts_with("/vendor/")});
      stack.frames.push_back(next_ + 0x1200);
    }
    info.observe(stack);
    return stack.id;
  }

  ObjectCache objects;
  HostProgram info{objects};

 private:
  StackId last_ = 0;
  Address next_ = 0;
};

TEST_F(Events, LibrariesAreToldByTheInnermostFrameThatIsNotTheSystems) {
  EXPECT_TRUE(info.made_by_library(stack_through({"/vendor/libcublas.so.13", "/home/a/app"})));
  EXPECT_FALSE(info.made_by_library(stack_through({"/home/a/libop.so", "/vendor/torch/_C.so", "/usr/bin/python3"})));
  EXPECT_FALSE(info.made_by_library(stack_through({"/vendor/libcudart.so.13", "/usr/bin/app", "/lib/libc.so.6"})));
}

TEST_F(Events, APackagesCallIsLocatedInTheScript) {
  const StackId stack = stack_through({"/vendor/cupy/core.so", "/usr/bin/python3.12"}, "/home/a/train.py");
  EXPECT_TRUE(info.made_by_library(stack));
  EXPECT_EQ(info.locate(stack).file, "/home/a/train.py");
  EXPECT_EQ(info.locate(stack).line, 7);
}

TEST_F(Events, DamagedAndMissingFilesGiveNoAnswers) {
  const TempDir folder;
  const std::string whole = read_file(CUVET_SUITE_DIR "/gcc_O2.so");
  for (const std::size_t size : {0, 3, 64, 700}) {
    const auto path = folder / std::to_string(size);
    if (size != 0) write_file(path, whole.substr(0, size));
    const StackId stack = stack_through({path});
    EXPECT_EQ(info.locate(stack), (Location{.object = path}));
    EXPECT_EQ(info.result_use(0, stack), Use::Unknown);
  }
  EXPECT_EQ(info.result_use(0, 999), Use::Unknown);
  EXPECT_FALSE(info.variable_at(999, 0x1000));
}

TEST_F(Events, TypesAreReadFromTheirSpelling) {
  EXPECT_EQ(info.type_named("double const* __restrict__")->target, info.type_named("double"));
  EXPECT_EQ(info.type_named("const float* const*")->name, "float**");
  EXPECT_EQ(info.type_named("long long unsigned int")->name, "unsigned long long");
  EXPECT_EQ(info.type_named("__nv_bfloat162")->size, 4);
  EXPECT_EQ(info.type_named("__half")->kind, Type::Kind::Float);
  EXPECT_EQ(info.type_named("Table const&")->target->size, 0);
  EXPECT_EQ(info.type_named("Table"), nullptr);
  EXPECT_EQ(info.type_named("float5"), nullptr);
  EXPECT_EQ(member_at(*info.type_named("uchar4 [2][3]"), 22).path, "[1][2].z");
}

}  // namespace
}  // namespace cuvet::test
