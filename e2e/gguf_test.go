package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
)

// GGUF's codes for the types of values.
const (
	ggufUint32  uint32 = 4
	ggufInt32   uint32 = 5
	ggufFloat32 uint32 = 6
	ggufString  uint32 = 8
	ggufArray   uint32 = 9
)

// A gguf is one section of a file in llama.cpp's format.
type gguf struct {
	bytes.Buffer
	entries uint64
}

// add writes an entry. A string is its length and its bytes, and all else is little-endian.
func (g *gguf) add(fields ...any) {
	g.entries++
	for _, field := range fields {
		texts, isText := field.([]string)
		if text, ok := field.(string); ok {
			texts, isText = []string{text}, true
		}
		for _, text := range texts {
			_ = binary.Write(g, binary.LittleEndian, uint64(len(text)))
			g.WriteString(text)
		}
		if !isText {
			_ = binary.Write(g, binary.LittleEndian, field)
		}
	}
}

// randomModel returns a llama model of 310 kB, with one layer of random weights. Its tokens are letters
// and pairs of them. It never writes a byte token, which might be half a character, and soon ends a reply.
func randomModel() []byte {
	const width, endToken, firstWord = 32, 2, 3 + 256
	tokens, kinds := []string{"<unk>", "<s>", "</s>"}, []int32{2, 3, 3} // unknown, control, control
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, 6) // byte
	}
	letters := strings.Split("abcdefghijklmnopqrstuvwxyz▁", "")
	for _, first := range append([]string{""}, letters...) {
		for _, second := range letters {
			tokens, kinds = append(tokens, first+second), append(kinds, 1) // normal
		}
	}
	count := uint64(len(tokens))

	var settings, index, data, file gguf
	settings.add("general.architecture", ggufString, "llama")
	for name, value := range map[string]uint32{
		"llama.context_length": 131072, "llama.embedding_length": width, "llama.feed_forward_length": width, "llama.rope.dimension_count": width,
		"llama.block_count": 1, "llama.attention.head_count": 1, "llama.attention.head_count_kv": 1,
		"tokenizer.ggml.bos_token_id": 1, "tokenizer.ggml.eos_token_id": endToken,
	} {
		settings.add(name, ggufUint32, value)
	}
	settings.add("llama.attention.layer_norm_rms_epsilon", ggufFloat32, float32(1e-5))
	settings.add("tokenizer.ggml.model", ggufString, "llama")
	settings.add("tokenizer.ggml.tokens", ggufArray, ggufString, count, tokens)
	settings.add("tokenizer.ggml.scores", ggufArray, ggufFloat32, count, make([]float32, count))
	settings.add("tokenizer.ggml.token_type", ggufArray, ggufInt32, count, kinds)

	random := rand.New(rand.NewPCG(1, 2))
	tensor := func(name string, rows uint64, firstColumn func(row int) float32) {
		weights := make([]float32, width*rows)
		for i := range weights {
			if weights[i] = float32(random.NormFloat64() * 0.05); rows == 1 { // a norm
				weights[i] = 1
			} else if firstColumn != nil && i%width == 0 {
				weights[i] = firstColumn(i / width)
			}
		}
		index.add(name+".weight", uint32(2), uint64(width), rows, uint32(0), uint64(data.Len())) // two dimensions of float32
		data.add(weights)
	}
	// Every token's first feature is large, so the output's first column is each token's bias.
	tensor("token_embd", count, func(int) float32 { return 5 })
	tensor("output", count, func(token int) float32 {
		switch {
		case token == endToken:
			return 0.35
		case token < firstWord:
			return -5
		}
		return 0
	})
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		tensor(name, 1, nil)
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		tensor("blk.0."+name, width, nil)
	}

	file.add([]byte("GGUF"), uint32(3), index.entries, settings.entries, settings.Bytes(), index.Bytes())
	file.add(make([]byte, -file.Len()&31), data.Bytes()) // aligned to 32 bytes
	return file.Bytes()
}
