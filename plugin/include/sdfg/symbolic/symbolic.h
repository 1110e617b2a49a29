// Integer expressions, and conditions on them. Each is a value, which holds its text form; the
// SDFG that it is given to checks it and makes it canonical.
#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <utility>

namespace sdfg::symbolic {

class Expression {
public:
  template <std::integral Integer> Expression(Integer value) : text_(std::to_string(value)) {}
  // Such as "min(n - 1, 8)".
  explicit Expression(std::string text) : text_(std::move(text)) {}

  const std::string &text() const { return text_; }

private:
  std::string text_;
};

// A container. Integers and pointers can be part of expressions, and one bit can be a condition.
class Symbol : public Expression {
public:
  // Its number, as "v3", or a name that no other container has.
  explicit Symbol(std::string name) : Expression(std::move(name)) {}

  static Symbol numbered(std::size_t number) {
    return Symbol(std::string("v").append(std::to_string(number)));
  }
};

class Condition {
public:
  template <std::same_as<bool> Known> Condition(Known value) : text_(value ? "true" : "false") {}
  Condition(const Symbol &flag) : text_(flag.text()) {}
  // Such as "i < n and not done".
  explicit Condition(std::string text) : text_(std::move(text)) {}

  const std::string &text() const { return text_; }

private:
  std::string text_;
};

namespace internal {

// Parentheses nest only so deep, so a long chain of one operator must need none.
inline std::string tight(const Expression &value) {
  const std::string &text = value.text();
  return text.find_first_of("+-") == text.npos ? text : "(" + text + ")";
}

inline std::string tight(const Condition &value) {
  const std::string &text = value.text();
  return text.find("or") == text.npos ? text : "(" + text + ")";
}

inline Expression apply(const std::string &function, const Expression &a, const Expression &b) {
  return Expression(function + "(" + a.text() + ", " + b.text() + ")");
}

inline Condition compare(const Expression &a, const char *sign, const Expression &b) {
  return Condition(a.text() + sign + b.text());
}

} // namespace internal

inline Expression operator+(const Expression &a, const Expression &b) {
  return Expression(a.text() + " + " + b.text());
}
inline Expression operator-(const Expression &a, const Expression &b) {
  return Expression(a.text() + " - " + internal::tight(b));
}
inline Expression operator*(const Expression &a, const Expression &b) {
  return Expression(internal::tight(a) + "*" + internal::tight(b));
}
inline Expression operator-(const Expression &a) { return 0 - a; }

inline Expression min(const Expression &a, const Expression &b) {
  return internal::apply("min", a, b);
}
inline Expression max(const Expression &a, const Expression &b) {
  return internal::apply("max", a, b);
}
// It rounds down, unlike `/`, and a divisor below 1 counts as 1.
inline Expression div(const Expression &a, const Expression &b) {
  return internal::apply("div", a, b);
}

inline Condition operator==(const Expression &a, const Expression &b) {
  return internal::compare(a, " == ", b);
}
inline Condition operator!=(const Expression &a, const Expression &b) {
  return internal::compare(a, " != ", b);
}
inline Condition operator<(const Expression &a, const Expression &b) {
  return internal::compare(a, " < ", b);
}
inline Condition operator<=(const Expression &a, const Expression &b) {
  return internal::compare(a, " <= ", b);
}
inline Condition operator>(const Expression &a, const Expression &b) { return b < a; }
inline Condition operator>=(const Expression &a, const Expression &b) { return b <= a; }

inline Condition operator&&(const Condition &a, const Condition &b) {
  return Condition(internal::tight(a) + " and " + internal::tight(b));
}
inline Condition operator||(const Condition &a, const Condition &b) {
  return Condition(a.text() + " or " + b.text());
}
inline Condition operator!(const Condition &a) { return Condition("not (" + a.text() + ")"); }

} // namespace sdfg::symbolic
