#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// How S3 spells digests and answers.
namespace varve::net::s3 {

std::string sha256_hex(std::string_view bytes);
// Empty where the system forbids MD5.
std::string md5_base64(std::string_view bytes);

// The texts of an XML document's elements, by paths such as "Error/Code".
class Document {
 public:
  // Nothing unless it is complete and well formed.
  static std::optional<Document> parse(std::string_view xml);

  [[nodiscard]] std::vector<std::string> all(std::string_view path) const;
  // Empty if there is no such element.
  [[nodiscard]] std::string first(std::string_view path) const;

 private:
  struct Element {
    std::string path;
    std::string text;
  };
  struct Builder;

  std::vector<Element> elements_;
};

}  // namespace varve::net::s3
