#include "transfer/files/text_stream.h"

#include <absl/strings/match.h>
#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <utility>

#include "edn/syntax.h"

namespace varve::transfer::files {
namespace {

using namespace std::string_view_literals;

constexpr const char* kUtf8 = "UTF-8";
constexpr std::size_t kLongestCharacter = 4;

struct Signature {
  std::string_view bytes;
  std::string_view name;
};

constexpr auto kByteOrderMarks = std::to_array<Signature>({
    {edn::kByteOrderMark, kUtf8},
    {"\xff\xfe\0\0"sv, "UTF-32LE"},
    {"\0\0\xfe\xff"sv, "UTF-32BE"},
    {"\xff\xfe", "UTF-16LE"},
    {"\xfe\xff", "UTF-16BE"},
});

constexpr auto kOtherFormats = std::to_array<Signature>({
    {"PK\3\4", "a zip archive or an Excel workbook"},
    {"\xd0\xcf\x11\xe0", "an Excel workbook"},
    {"PAR1\x15", "a Parquet file"},
    {"ARROW1\0"sv, "an Arrow file"},
    {"SQLite format 3\0"sv, "a SQLite database"},
    {"%PDF-", "a PDF document"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd"},
    {"\xfd\x37zXZ", "compressed with xz"},
    {"BZh91AY", "compressed with bzip2"},
    {"<?xml", "an XML document"},
    {"<!DOCTYPE", "a web page"},
    {"<!doctype", "a web page"},
    {"<html", "a web page"},
});

std::string_view signed_as(std::span<const Signature> signatures, std::string_view bytes) {
  for (const Signature& signature : signatures) {
    if (bytes.starts_with(signature.bytes)) return signature.name;
  }
  return {};
}

// Delimiters, digits and line ends all have a zero byte in UTF-16, and always on the same side.
std::string_view unmarked_utf16(std::string_view bytes) {
  std::array<std::size_t, 2> zeros{};
  for (std::size_t at = 0; at < bytes.size(); ++at) zeros[at % 2] += bytes[at] == 0 ? 1 : 0;
  const auto [few, many] = std::minmax(zeros[0], zeros[1]);
  if (many < 2 || many * 8 < bytes.size() || few * 8 > many) return {};
  return zeros[1] == many ? "UTF-16LE" : "UTF-16BE";
}

bool looks_binary(std::string_view bytes) {
  const auto controls =
      std::ranges::count_if(bytes, [](char c) { return c > 0 && c < '\b' && c != '\1'; });
  return bytes.contains('\0') && controls * 100 > std::ssize(bytes);
}

bool is_ascii(std::string_view bytes) {
  unsigned char seen = 0;
  for (const char c : bytes) seen |= static_cast<unsigned char>(c);
  return seen < 0x80;
}

// Text in another encoding is now and then valid UTF-8 by chance. Damaged UTF-8 is mostly valid.
bool mostly_utf8(std::string_view bytes) {
  std::ptrdiff_t balance = 0;
  while (true) {
    const std::size_t valid = edn::valid_utf8_prefix(bytes);
    balance +=
        std::ranges::count_if(bytes.substr(0, valid), [](char c) { return (c & 0xc0) == 0xc0; });
    if (valid == bytes.size()) return balance > 0;
    --balance;
    bytes.remove_prefix(valid + 1);
  }
}

}  // namespace

std::string TextFile::place(std::uint64_t line) const {
  return fmt::format("{}, line {}", input->name(), line);
}

std::uint64_t count_line_ends(std::string_view text) {
  std::uint64_t count = 0;
  char before = 0;
  for (const char c : text) {
    count += c == '\r' || (c == '\n' && before != '\r') ? 1 : 0;
    before = c;
  }
  return count;
}

void TextStream::CloseConverter::operator()(void* converter) const { iconv_close(converter); }

void TextStream::consume(std::size_t bytes) {
  if (bytes == 0) return;
  const std::string_view text = window().substr(0, bytes);
  consume(bytes, count_line_ends(text) - (after_return_ && text.front() == '\n' ? 1 : 0));
  after_return_ = text.back() == '\r';
}

Status TextStream::fill() {
  text_.erase(0, std::exchange(start_, 0));
  const std::size_t held = text_.size();
  if (held > file_.max_row_bytes) {
    return fail(Code::kLimit,
                fmt::format("the row that starts here has over {} bytes", file_.max_row_bytes),
                file_.place(line_),
                "look for a quote that is never closed, or raise --max-transaction-bytes");
  }
  while (!ended_ && text_.size() <= std::min(2 * held, file_.max_row_bytes)) VARVE_TRY(read_more());
  return {};
}

Status TextStream::read_more() {
  VARVE_ASSIGN(std::string_view bytes, bytes_.next());
  const bool first = !std::exchange(begun_, true);
  ended_ = bytes.size() < kBlockBytes;
  if (first) VARVE_TRY(recognize(bytes.substr(0, 4 * kKiB)));
  if (!undecoded_.empty()) bytes = undecoded_.append(bytes);
  VARVE_ASSIGN(const std::size_t used, decode(bytes));
  undecoded_ = std::string(bytes.substr(used));
  if (first && text_.starts_with(edn::kByteOrderMark)) text_.erase(0, edn::kByteOrderMark.size());
  return {};
}

Status TextStream::recognize(std::string_view start) {
  std::string_view other = signed_as(kOtherFormats, start);
  if (other.empty() && file_.encoding.empty()) {
    file_.encoding = signed_as(kByteOrderMarks, start);
    if (file_.encoding.empty()) file_.encoding = unmarked_utf16(start);
    if (file_.encoding.empty() && looks_binary(start)) other = "binary data";
    if (!file_.encoding.empty() && file_.encoding != kUtf8)
      file_.notes.push_back("read as " + file_.encoding);
  }
  if (other.empty()) return {};
  return fail(Code::kUnsupported, fmt::format("it is {}", other), file_.input->name(),
              "give the table as CSV, TSV, JSON or JSON Lines, plain or gzipped");
}

Result<std::size_t> TextStream::decode(std::string_view bytes) {
  if (!file_.encoding.empty() && !absl::EqualsIgnoreCase(file_.encoding, kUtf8))
    return convert(bytes);
  if (is_ascii(bytes)) {
    text_.append(bytes);
    return bytes.size();
  }
  const std::string_view valid = edn::utf8_start(bytes);
  const bool sound = bytes.size() - valid.size() < (ended_ ? 1 : kLongestCharacter);
  if (file_.encoding.empty() && !sound && !mostly_utf8(bytes)) {
    // All before this was ASCII, which reads the same.
    file_.encoding = "Windows-1252";
    file_.notes.emplace_back(
        "read as Windows-1252, since it is not UTF-8 (--encoding names another)");
    return convert(bytes);
  }
  if (file_.encoding.empty() && !is_ascii(valid)) file_.encoding = kUtf8;
  text_.append(valid);
  if (!sound) return undecodable(bytes[valid.size()]);
  return valid.size();
}

Result<std::size_t> TextStream::convert(std::string_view bytes) {
  if (!converter_) {
    iconv_t opened = iconv_open(kUtf8, file_.encoding.c_str());
    if (reinterpret_cast<std::intptr_t>(opened) == -1) {
      return fail(Code::kInvalid, fmt::format("\"{}\" is not a known encoding", file_.encoding),
                  "--encoding", "`iconv --list` shows them all");
    }
    converter_.reset(opened);
  }
  char* in = const_cast<char*>(bytes.data());  // iconv only reads it
  std::size_t unread = bytes.size();
  std::size_t room = kLongestCharacter * (bytes.size() + 1);
  text_.resize(text_.size() + room);
  char* out = text_.data() + text_.size() - room;
  iconv(converter_.get(), &in, &unread, &out, &room);
  const bool broken = unread > 0 && (ended_ || errno != EINVAL);
  // Some converters hold each letter back, in case a combining mark follows.
  if (ended_) iconv(converter_.get(), nullptr, nullptr, &out, &room);
  text_.resize(text_.size() - room);
  if (broken) return undecodable(*in);
  return bytes.size() - unread;
}

std::unexpected<Error> TextStream::undecodable(char byte) const {
  return fail(Code::kInvalid,
              fmt::format("the byte 0x{:02x} is not {} text", static_cast<unsigned char>(byte),
                          file_.encoding.empty() ? kUtf8 : file_.encoding),
              file_.place(line_ + count_line_ends(window())),
              "correct it, or name the file's encoding with --encoding");
}

}  // namespace varve::transfer::files
