// Loads a TorchScript file and calls it, as a C++ program would: there is no Python in here.
//
//   runner MODEL DEVICE THREADS [--library FILE]... [--op NAMESPACE::NAME]...
//
// It answers on standard output, a line at a time: "op NAME unknown|no-kernel|kernel" for each
// --op, then "loaded". Each line "INPUTS OUTPUTS" on standard input is one call, answered by
// "done SECONDS": INPUTS holds a tuple of arguments from torch.save. OUTPUTS is written for
// torch.load, and holds the result and, by position, each tensor argument that was written to.
// A failure is the line "error" followed by its text, and exit status 1.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <dlfcn.h>
#include <torch/csrc/jit/runtime/operator.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/csrc/jit/serialization/pickle.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <iterator>

namespace {

using c10::IValue;

FILE* answers = nullptr;

void answer(const std::string& line) {
  std::fprintf(answers, "%s\n", line.c_str());
  std::fflush(answers);
}

void load_library(const std::string& file) {
  if (dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr) {
    throw std::runtime_error(std::string("cannot load a library: ") + dlerror());
  }
}

std::string op_state(const std::string& name, c10::DispatchKey device) {
  const auto overloads = torch::jit::getAllOperatorsFor(c10::Symbol::fromQualString(name));
  for (const auto& overload : overloads) {
    const auto op = c10::Dispatcher::singleton().findOp(overload->schema().operator_name());
    // An op that the dispatcher does not know is the interpreter's own, and serves any device.
    if (!op || op->hasComputedKernelForDispatchKey(device)) return "kernel";
  }
  return overloads.empty() ? "unknown" : "no-kernel";
}

// Python's pickle has untyped containers, and a scripted forward accepts only its declared types.
IValue typed(const IValue& value, const c10::TypePtr& type) {
  if (const auto optional = type->cast<c10::OptionalType>()) {
    return value.isNone() ? value : typed(value, optional->getElementType());
  }
  if (type->kind() == c10::TypeKind::FloatType && value.isInt()) {
    return static_cast<double>(value.toInt());
  }
  if (value.isList() || value.isTuple()) {
    std::vector<IValue> items =
        value.isList() ? value.toListRef().vec() : value.toTupleRef().elements().vec();
    if (const auto list = type->cast<c10::ListType>()) {
      c10::impl::GenericList result(list->getElementType());
      for (const auto& item : items) result.push_back(typed(item, list->getElementType()));
      return result;
    }
    const auto tuple = type->cast<c10::TupleType>();
    if (tuple && tuple->elements().size() == items.size()) {
      for (size_t i = 0; i < items.size(); ++i) items[i] = typed(items[i], tuple->elements()[i]);
      return c10::ivalue::Tuple::createNamed(std::move(items), tuple);
    }
  }
  if (value.isGenericDict()) {
    const auto entries = value.toGenericDict();
    if (const auto dict = type->cast<c10::DictType>()) {
      c10::impl::GenericDict result(dict->getKeyType(), dict->getValueType());
      for (const auto& entry : entries) {
        result.insert(entry.key(), typed(entry.value(), dict->getValueType()));
      }
      return result;
    }
    if (const auto cls = type->cast<c10::ClassType>()) {
      const auto object = c10::ivalue::Object::create(cls, cls->numAttributes());
      for (size_t i = 0; i < cls->numAttributes(); ++i) {
        object->setSlot(i, typed(entries.at(cls->getAttributeName(i)), cls->getAttribute(i)));
      }
      return object;
    }
  }
  // What does not fit is left for forward to refuse, in LibTorch's own words.
  return value;
}

// Python cannot unpickle a TorchScript class, so an object goes back as a dict of its fields.
IValue plain(const IValue& value) {
  const auto any = c10::AnyType::get();
  if (value.isTuple()) {
    std::vector<IValue> items;
    for (const auto& item : value.toTupleRef().elements()) items.push_back(plain(item));
    return c10::ivalue::Tuple::create(std::move(items));
  }
  if (value.isList()) {
    c10::impl::GenericList items(any);
    for (const auto& item : value.toListRef()) items.push_back(plain(item));
    return items;
  }
  if (value.isGenericDict()) {
    const auto dict = value.toGenericDict();
    c10::impl::GenericDict entries(dict.keyType(), any);
    for (const auto& entry : dict) entries.insert(entry.key(), plain(entry.value()));
    return entries;
  }
  if (value.isObject()) {
    const auto& object = value.toObjectRef();
    c10::impl::GenericDict fields(c10::StringType::get(), any);
    for (size_t i = 0; i < object.slots().size(); ++i) {
      fields.insert(object.type()->getAttributeName(i), plain(object.getSlot(i)));
    }
    return fields;
  }
  return value;
}

// The tensors inside an argument, in order.
void collect(const IValue& value, std::vector<at::Tensor>& tensors) {
  if (value.isTensor()) {
    tensors.push_back(value.toTensor());
  } else if (value.isTuple()) {
    for (const auto& item : value.toTupleRef().elements()) collect(item, tensors);
  } else if (value.isList()) {
    for (const auto& item : value.toListRef()) collect(item, tensors);
  } else if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) collect(entry.value(), tensors);
  }
}

// Returns the seconds that forward took.
double call(torch::jit::Module& module, const std::string& inputs, const std::string& outputs) {
  std::ifstream source(inputs, std::ios::binary);
  if (!source) throw std::runtime_error("cannot read " + inputs);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(source), {});
  std::vector<IValue> arguments = torch::jit::pickle_load(bytes).toTupleRef().elements().vec();
  std::vector<at::Tensor> tensors;
  for (const auto& argument : arguments) collect(argument, tensors);
  // Not by a tensor's version, which batch norm leaves as it is when it updates its statistics.
  std::vector<at::Tensor> before;
  for (const auto& tensor : tensors) before.push_back(tensor.clone());

  // The first parameter is `self`.
  const auto& parameters = module.get_method("forward").function().getSchema().arguments();
  for (size_t i = 0; i < arguments.size() && i + 1 < parameters.size(); ++i) {
    arguments[i] = typed(arguments[i], parameters[i + 1].type());
  }

  const auto start = std::chrono::steady_clock::now();
  const IValue returned = module.forward(std::move(arguments));
  if (!tensors.empty() && tensors[0].is_cuda()) at::detail::getCUDAHooks().deviceSynchronize(-1);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

  c10::impl::GenericDict written(c10::IntType::get(), c10::AnyType::get());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].allclose(before[i], 0, 0, /*equal_nan=*/true)) continue;
    written.insert(static_cast<int64_t>(i), tensors[i]);
  }
  const auto result = torch::jit::pickle_save(c10::ivalue::Tuple::create(plain(returned), written));
  std::ofstream sink(outputs, std::ios::binary);
  sink.write(result.data(), static_cast<std::streamsize>(result.size())).flush();
  if (!sink) throw std::runtime_error("cannot write " + outputs);
  return took.count();
}

void serve(const std::vector<std::string>& words) {
  if (words.size() < 3 || words.size() % 2 == 0) {
    throw std::runtime_error("usage: runner MODEL DEVICE THREADS [--library FILE] [--op NAME]");
  }
  const bool cuda = words[1] == "cuda";
  // Loaded and not linked, so that a run on the CPU does not pay for it.
  if (cuda) load_library("libtorch_cuda.so");
  for (size_t i = 3; i < words.size(); i += 2) {
    if (words[i] == "--library") load_library(words[i + 1]);
  }
  for (size_t i = 3; i < words.size(); i += 2) {
    const auto device = cuda ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU;
    if (words[i] == "--op") answer("op " + words[i + 1] + " " + op_state(words[i + 1], device));
  }

  at::set_num_threads(std::stoi(words[2]));
  at::globalContext().setAllowTF32CuBLAS(false);
  at::globalContext().setAllowTF32CuDNN(false);
  const c10::NoGradGuard no_grad;

  // Each tensor returns to the device that it was saved from.
  auto module = torch::jit::load(words[0]);
  answer("loaded");
  for (std::string inputs, outputs; std::cin >> inputs >> outputs;) {
    answer(c10::str("done ", call(module, inputs, outputs)));
  }
}

}  // namespace

int main(int argc, char** argv) {
  // What the model prints must not be taken for an answer.
  answers = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    serve({argv + 1, argv + argc});
    return 0;
  } catch (const c10::Error& error) {
    answer(std::string("error\n") + error.what_without_backtrace());
  } catch (const std::exception& error) {
    answer(std::string("error\n") + error.what());
  }
  return 1;
}
