package db

import (
	"fmt"
	"strings"
)

// A Cost is a whole number of picodollars.
type Cost float64

// Dollars returns the nearest number to the exact cost.
func (c Cost) Dollars() float64 { return float64(c) / 1e12 }

// A Spend is what some model calls have used. Input includes the cache's reads and writes, and Output includes Reasoning.
type Spend struct {
	Calls                                           int64
	Input, Output, CacheRead, CacheWrite, Reasoning int64
	EstimatedCalls                                  int64
	PricedCalls, PricedTokens                       int64 // those that Cost covers
	Cost                                            Cost
}

// spendColumns are those of [Spend.fields], in every table that has a Spend.
var spendColumns = []string{
	"model_calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens",
	"estimated_calls", "priced_calls", "priced_tokens", "cost",
}

func (s *Spend) fields() []any {
	return []any{&s.Calls, &s.Input, &s.Output, &s.CacheRead, &s.CacheWrite, &s.Reasoning, &s.EstimatedCalls, &s.PricedCalls, &s.PricedTokens, (*float64)(&s.Cost)}
}

// Add adds t to s.
func (s *Spend) Add(t Spend) {
	s.Calls, s.EstimatedCalls = s.Calls+t.Calls, s.EstimatedCalls+t.EstimatedCalls
	s.Input, s.CacheRead, s.CacheWrite = s.Input+t.Input, s.CacheRead+t.CacheRead, s.CacheWrite+t.CacheWrite
	s.Output, s.Reasoning = s.Output+t.Output, s.Reasoning+t.Reasoning
	s.PricedCalls, s.PricedTokens, s.Cost = s.PricedCalls+t.PricedCalls, s.PricedTokens+t.PricedTokens, s.Cost+t.Cost
}

// Tokens returns all the tokens, in and out.
func (s Spend) Tokens() int64 { return s.Input + s.Output }

// eachColumn formats each column as %[1]s, with its place among them from first as %[2]d, and joins them with commas.
func eachColumn(format string, first int, columns []string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = fmt.Sprintf(format, column, first+i)
	}
	return strings.Join(parts, ", ")
}

// upsert returns a statement that inserts a row, or else changes the columns of the one with its key by set, a format for [eachColumn].
func upsert(table string, key, columns []string, set string) string {
	return fmt.Sprintf(`INSERT INTO %s AS was (%s, %s) VALUES (%s, %s) ON CONFLICT (%[2]s) DO UPDATE SET %[6]s`, table,
		strings.Join(key, ", "), strings.Join(columns, ", "), eachColumn("$%[2]d", 1, key), eachColumn("$%[2]d", 1+len(key), columns), eachColumn(set, 0, columns))
}
