#include "edn/splitter.h"

#include "edn/syntax.h"

namespace varve::edn {

void Splitter::feed(std::string_view text) {
  if (begin_ >= buffer_.size() / 2) {
    buffer_.erase(0, begin_);
    scanned_ -= begin_;
    begin_ = 0;
  }
  buffer_ += text;
}

std::optional<Splitter::Piece> Splitter::next() {
  if (at_start_) {
    if (buffer_.starts_with(kByteOrderMark)) {
      begin_ = scanned_ = kByteOrderMark.size();
    } else if (kByteOrderMark.starts_with(buffer_)) {
      return std::nullopt;
    }
    at_start_ = false;
  }
  while (scanned_ < buffer_.size()) {
    if (step()) return take_scanned();
    if (!in_form()) drop_scanned();
  }
  return std::nullopt;
}

std::optional<Splitter::Piece> Splitter::finish() {
  scanned_ = buffer_.size();
  // The end of the input ends a token, which may be the last of a discarded form.
  const bool discarded = state_ == State::kToken && !end_element() && !in_form();
  Piece rest = take_scanned();
  if (discarded || rest.text.empty()) return std::nullopt;
  return rest;
}

std::size_t Splitter::pending_bytes() const { return in_form() ? buffer_.size() - begin_ : 0; }

// Looks at one byte, and consumes it unless it is the next state's. True if a piece has ended.
bool Splitter::step() {
  const char c = buffer_[scanned_];
  switch (state_) {
    case State::kBetween:
      ++scanned_;
      return step_between(c);
    case State::kComment:
      if (ends_comment(c)) state_ = State::kBetween;
      break;
    case State::kString:
      ++scanned_;
      if (c == '\\') state_ = State::kEscape;
      return c == '"' && end_element();
    case State::kEscape:
      state_ = State::kString;
      break;
    case State::kCharacter:
      state_ = State::kToken;
      break;
    case State::kHash:
      if (c != '#' && closers_.empty()) prefixes_.push_back(c == '_');
      if (c != '_') {
        state_ = c == '#' ? State::kToken : State::kTag;
        return false;
      }
      state_ = State::kBetween;
      break;
    case State::kToken:
      if (ends_token(c)) return end_element();
      break;
    case State::kTag:
      if (!ends_token(c)) break;
      state_ = State::kBetween;
      return false;
  }
  ++scanned_;
  return false;
}

bool Splitter::step_between(char c) {
  if (is_closer(c)) {
    if (!closers_.ends_with(c)) return true;
    closers_.pop_back();
    return end_element();
  }
  if (closer_of(c) != 0) {
    closers_ += closer_of(c);
  } else if (c == ';') {
    state_ = State::kComment;
  } else if (c == '"') {
    state_ = State::kString;
  } else if (c == '\\') {
    state_ = State::kCharacter;
  } else if (c == '#') {
    state_ = State::kHash;
  } else if (!is_space(c)) {
    state_ = State::kToken;
  }
  return false;
}

// True if the element that has just ended completes a top-level form that is not discarded.
bool Splitter::end_element() {
  state_ = State::kBetween;
  if (!closers_.empty()) return false;
  while (!prefixes_.empty()) {
    const bool discard = prefixes_.back();
    prefixes_.pop_back();
    if (discard) return false;
  }
  return true;
}

bool Splitter::in_form() const {
  return !closers_.empty() || !prefixes_.empty() ||
         (state_ != State::kBetween && state_ != State::kComment);
}

void Splitter::drop_scanned() {
  location_ = advance(location_, std::string_view(buffer_).substr(begin_, scanned_ - begin_));
  begin_ = scanned_;
}

Splitter::Piece Splitter::take_scanned() {
  Piece piece{buffer_.substr(begin_, scanned_ - begin_), location_};
  drop_scanned();
  state_ = State::kBetween;
  closers_.clear();
  prefixes_.clear();
  return piece;
}

}  // namespace varve::edn
