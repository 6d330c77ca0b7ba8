#include "net/s3/encoding.h"

#include <absl/strings/escaping.h>
#include <expat.h>
#include <openssl/evp.h>

#include <memory>

namespace varve::net::s3 {
namespace {

constexpr std::size_t kMaxPathBytes = 256;

std::string digest(std::string_view bytes, const EVP_MD* kind) {
  std::string out(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  auto* data = reinterpret_cast<unsigned char*>(out.data());
  if (EVP_Digest(bytes.data(), bytes.size(), data, &size, kind, nullptr) != 1) return {};
  out.resize(size);
  return out;
}

}  // namespace

std::string sha256_hex(std::string_view bytes) {
  return absl::BytesToHexString(digest(bytes, EVP_sha256()));
}

std::string md5_base64(std::string_view bytes) {
  return absl::Base64Escape(digest(bytes, EVP_md5()));
}

struct Document::Builder {
  static void begin(void* self, const char* name, const char** /*attributes*/) {
    auto& builder = *static_cast<Builder*>(self);
    std::string path = builder.open.empty() ? name : builder.open.back().path + "/" + name;
    if (path.size() > kMaxPathBytes) XML_StopParser(builder.parser, XML_FALSE);
    builder.open.push_back({std::move(path), {}});
  }

  static void text(void* self, const char* characters, int size) {
    static_cast<Builder*>(self)->open.back().text.append(characters, size);
  }

  static void end(void* self, const char* /*name*/) {
    auto& builder = *static_cast<Builder*>(self);
    builder.document.elements_.push_back(std::move(builder.open.back()));
    builder.open.pop_back();
  }

  XML_Parser parser = nullptr;
  std::vector<Element> open;
  Document document;
};

std::optional<Document> Document::parse(std::string_view xml) {
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(nullptr), XML_ParserFree);
  if (!parser) return std::nullopt;
  Builder builder = {parser.get()};
  XML_SetUserData(parser.get(), &builder);
  XML_SetElementHandler(parser.get(), Builder::begin, Builder::end);
  XML_SetCharacterDataHandler(parser.get(), Builder::text);
  if (XML_Parse(parser.get(), xml.data(), static_cast<int>(xml.size()), 1) != XML_STATUS_OK) {
    return std::nullopt;
  }
  return std::move(builder.document);
}

std::vector<std::string> Document::all(std::string_view path) const {
  std::vector<std::string> texts;
  for (const Element& element : elements_) {
    if (element.path == path) texts.push_back(element.text);
  }
  return texts;
}

std::string Document::first(std::string_view path) const {
  std::vector<std::string> texts = all(path);
  return texts.empty() ? "" : std::move(texts.front());
}

}  // namespace varve::net::s3
