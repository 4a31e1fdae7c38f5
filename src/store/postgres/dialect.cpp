#include "store/postgres/dialect.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fairfeed::store::postgres {
namespace {

using Words = std::vector<std::string>;

bool is_of_a_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// Names, numbers, parameters, quoted texts, and each other character. Space becomes one blank.
Words words_of(std::string_view sql) {
  Words words;
  while (!sql.empty()) {
    std::size_t end = 1;
    if (sql[0] == '\'' || sql[0] == '"') {
      end = sql.find(sql[0], 1) + 1;
    } else if (is_of_a_word(sql[0]) || sql[0] == '?') {
      while (end < sql.size() && is_of_a_word(sql[end])) ++end;
    }
    if (std::isspace(static_cast<unsigned char>(sql[0])) == 0) {
      words.emplace_back(sql.substr(0, end));
    } else if (!words.empty() && words.back() != " ") {
      words.emplace_back(" ");
    }
    sql.remove_prefix(end);
  }
  return words;
}

class Text {
 public:
  Text(std::string_view sql, std::string_view parameter) : words_(words_of(sql)) {
    for (std::string& word : words_) {
      if (word == "user") word = "\"user\"";
      if (word[0] != '?') continue;
      const int number = word.size() == 1 ? parameters_ + 1 : std::stoi(word.substr(1));
      parameters_ = std::max(parameters_, number);
      word = fmt::format("{}{}", parameter, number);
    }
  }

  [[nodiscard]] int parameters() const { return parameters_; }
  [[nodiscard]] const std::string& word(std::size_t index) const { return words_.at(index); }

  /// Where the word is outside any brackets, or the end.
  [[nodiscard]] std::size_t find(std::string_view word) const {
    int depth = 0;
    std::size_t at = 0;
    for (; at < words_.size() && (depth > 0 || words_[at] != word); ++at)
      depth += static_cast<int>(words_[at] == "(") - static_cast<int>(words_[at] == ")");
    return at;
  }

  [[nodiscard]] std::string part(std::size_t from = 0, std::size_t to = SIZE_MAX) const {
    std::string text;
    for (; from < std::min(to, words_.size()); ++from) text += words_[from];
    return text;
  }

 private:
  Words words_;
  int parameters_ = 0;
};

std::string given_rows(int columns) {
  Words items;
  for (int column = 1; column <= columns; ++column)
    items.push_back(fmt::format("unnest(${0}) AS v{0}", column));
  return fmt::format("(SELECT {}) given", fmt::join(items, ", "));
}

std::string insert_many(const Text& text, const std::string& given) {
  const std::size_t values = text.find("VALUES");
  const std::size_t source = std::min(values, text.find("SELECT"));
  const std::size_t conflict = text.find("ON");
  std::string rows = text.part(source, conflict);
  if (source == values) {
    rows = fmt::format("{} FROM {}", rows.substr(rows.find('(') + 1, rows.rfind(')') - rows.find('(') - 1),
                       given);
  } else {
    rows = fmt::format("found.* FROM {}, LATERAL ({} OFFSET 0) found", given, rows);
  }
  return fmt::format("{}SELECT {} {}", text.part(0, source), rows, text.part(conflict));
}

}  // namespace

std::string for_one_row(std::string_view sql) { return Text{sql, "$"}.part(); }

// OFFSET 0 keeps a subquery from being merged into a join.
std::string for_many_rows(std::string_view sql) {
  const Text text{sql, "given.v"};
  if (text.word(0) == "SELECT") {
    return fmt::format("SELECT found.*, given.v{} FROM {}, LATERAL ({} OFFSET 0) found",
                       text.parameters() + 1, given_rows(text.parameters() + 1), text.part());
  }
  const std::string given = given_rows(text.parameters());
  if (text.word(0) == "INSERT") return insert_many(text, given);

  const bool deletes = text.word(0) == "DELETE";
  const std::size_t where = text.find("WHERE");
  const std::string places = fmt::format("{}, LATERAL (SELECT ctid AS place FROM {} {} OFFSET 0) found",
                                         given, text.word(deletes ? 4 : 2), text.part(where));
  return deletes
             ? fmt::format("{}WHERE ctid = ANY (ARRAY(SELECT place FROM {}))", text.part(0, where), places)
             : fmt::format("{}FROM (SELECT * FROM {} OFFSET 0) given WHERE ctid = place", text.part(0, where),
                           places);
}

std::set<std::string> tables_in(std::string_view sql) {
  const Words words = words_of(sql);
  std::set<std::string> tables;
  for (std::size_t at = 0; at + 2 < words.size(); ++at) {
    if (words[at] == "FROM" || words[at] == "INTO" || words[at] == "JOIN" ||
        (at == 0 && words[at] == "UPDATE"))
      tables.insert(words[at + 2]);
  }
  return tables;
}

}  // namespace fairfeed::store::postgres
