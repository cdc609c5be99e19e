// Prints how alike each sentence is to the first:
//
//   embed [--save FILE] SENTENCE...
//
// --save writes each sentence's input and output tensors, for check.py.

#include "minilm.h"

#include <array>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <string>
#include <unordered_map>
#include <vector>

constexpr size_t maxTokens = MINILM_INPUT_IDS_COUNT;
constexpr size_t width = MINILM_LAST_HIDDEN_STATE_DIM2;

using Vocabulary = std::unordered_map<std::string, int64_t>;
using Embedding = std::array<float, width>;

struct Tensors {
  std::array<int64_t, maxTokens> ids{}, mask{}, types{};
  std::array<Embedding, maxTokens> hidden{};
};

static Vocabulary readVocabulary(const char *path) {
  Vocabulary vocabulary;
  std::ifstream file(path);
  int64_t id = 0;
  for (std::string piece; std::getline(file, piece); ++id)
    vocabulary.emplace(piece, id);
  return vocabulary;
}

// BERT's rules for ASCII text. Accents would have to be stripped as well.
static std::vector<std::string> splitWords(const std::string &text) {
  std::vector<std::string> words(1);
  for (unsigned char letter : text) {
    if (std::isspace(letter))
      words.emplace_back();
    else if (std::ispunct(letter))
      words.insert(words.end(), {std::string(1, letter), ""});
    else
      words.back() += static_cast<char>(std::tolower(letter));
  }
  return words;
}

// WordPiece: the longest known piece, again and again.
static std::vector<int64_t> splitPieces(const std::string &word,
                                        const Vocabulary &vocabulary) {
  std::vector<int64_t> ids;
  for (size_t start = 0, end = word.size(); start < word.size();) {
    if (end == start)
      return {vocabulary.at("[UNK]")};
    auto piece =
        vocabulary.find((start ? "##" : "") + word.substr(start, end - start));
    if (piece == vocabulary.end()) {
      --end;
      continue;
    }
    ids.push_back(piece->second);
    start = end;
    end = word.size();
  }
  return ids;
}

static void tokenize(const std::string &text, const Vocabulary &vocabulary,
                     Tensors &tensors) {
  std::vector<int64_t> ids = {vocabulary.at("[CLS]")};
  for (const std::string &word : splitWords(text))
    for (int64_t id : splitPieces(word, vocabulary))
      if (ids.size() + 1 < maxTokens)
        ids.push_back(id);
  ids.push_back(vocabulary.at("[SEP]"));
  for (size_t i = 0; i < maxTokens; ++i) {
    tensors.ids[i] = i < ids.size() ? ids[i] : 0;
    tensors.mask[i] = i < ids.size() ? 1 : 0;
  }
}

static float dot(const Embedding &a, const Embedding &b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F);
}

// The mean over the real tokens, scaled to length 1.
static Embedding pool(const Tensors &tensors) {
  Embedding sum{};
  for (size_t token = 0; token < maxTokens && tensors.mask[token]; ++token)
    for (size_t i = 0; i < width; ++i)
      sum[i] += tensors.hidden[token][i];
  float length = std::sqrt(dot(sum, sum));
  for (float &value : sum)
    value /= length;
  return sum;
}

int main(int argc, char **argv) {
  bool saves = argc > 2 && std::string(argv[1]) == "--save";
  int first = saves ? 3 : 1;
  Vocabulary vocabulary = readVocabulary("vocab.txt");
  if (first >= argc || vocabulary.empty()) {
    std::fputs("usage: embed [--save FILE] SENTENCE..., beside vocab.txt\n",
               stderr);
    return 2;
  }
  std::ofstream saved;
  if (saves)
    saved.open(argv[2], std::ios::binary);

  static Tensors tensors;
  std::vector<char> workspace(minilm_workspace_size(1));
  std::vector<Embedding> embeddings;
  for (int i = first; i < argc; ++i) {
    tokenize(argv[i], vocabulary, tensors);
    int32_t status = minilm_run(tensors.ids.data(), tensors.mask.data(),
                                tensors.types.data(), tensors.hidden[0].data(),
                                workspace.data(), nullptr);
    if (status != GCOMP_OK) {
      std::fprintf(stderr, "embed: %s\n", minilm_error(status));
      return 1;
    }
    embeddings.push_back(pool(tensors));
    std::printf("%6.3f  %s\n", dot(embeddings.front(), embeddings.back()),
                argv[i]);
    if (saves && !saved.write(reinterpret_cast<const char *>(&tensors),
                              sizeof tensors)) {
      std::perror(argv[2]);
      return 1;
    }
  }
  return 0;
}
