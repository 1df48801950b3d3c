package main

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/berth/berth"
)

// budgetFlags are those of run that limit what its chat may spend. One that was not given is nil.
type budgetFlags struct{ turn, chat *float64 }

func (f *budgetFlags) addTo(flags *pflag.FlagSet) {
	add := func(limit **float64, name, usage string) {
		flags.Func(name, usage, func(text string) error {
			usd, err := strconv.ParseFloat(text, 64)
			if err != nil || usd < 0 || math.IsNaN(usd) || math.IsInf(usd, 0) {
				return errors.New("it must be a number of dollars, such as 0.50")
			}
			*limit = &usd
			return nil
		})
	}
	add(&f.turn, "turn-budget", "the `dollars` that each of the chat's turns may spend, from now on; 0 is no limit")
	add(&f.chat, "chat-budget", "the `dollars` that the chat may spend in all; 0 is no limit")
}

// over returns a budget with the flags' limits in place of those that it had, or nil if no flag was given.
func (f *budgetFlags) over(old *berth.Budget) *berth.Budget {
	if f.turn == nil && f.chat == nil {
		return nil
	}
	var budget berth.Budget
	if old != nil {
		budget = *old
	}
	if f.turn != nil {
		budget.TurnUSD = *f.turn
	}
	if f.chat != nil {
		budget.ChatUSD = *f.chat
	}
	return &budget
}

// update gives the flags' limits to a chat that exists.
func (f *budgetFlags) update(ctx context.Context, chat *berth.Chat) (err error) {
	if budget := f.over(chat.Budget); budget != nil {
		_, err = chat.Update(ctx, berth.ChatPatch{Budget: budget})
	}
	return err
}
