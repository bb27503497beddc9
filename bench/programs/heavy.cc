// A unit with over a megabyte of DWARF, from the templates that it uses.
#include <algorithm>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <unordered_map>

int entry99999(const std::string &text, std::map<std::string, std::vector<int>> &counts,
               std::unordered_map<long, std::shared_ptr<std::string>> &rewritten)
{
    std::regex pattern(text);
    std::smatch match;
    int found = std::regex_search(text, match, pattern);
    counts[text].push_back(found);
    std::stable_sort(counts[text].begin(), counts[text].end());
    rewritten[found] = std::make_shared<std::string>(std::regex_replace(text, pattern, "x"));
    std::ostringstream stream;
    stream << found;
    return static_cast<int>(stream.str().size());
}
