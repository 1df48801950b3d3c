package driver_test

// outputs are the seeds of [FuzzOutput], by CLI. The prompt of a JSON-RPC driver is its request 3.
var outputs = map[string][]string{
	"codex": {
		`{"method":"turn/started","params":{"threadId":"t","turn":{"id":"u"}}}
{"method":"item/reasoning/summaryTextDelta","params":{"threadId":"t","turnId":"u","itemId":"r","delta":"Hm"}}
{"method":"item/reasoning/summaryPartAdded","params":{"threadId":"t","itemId":"r","summaryIndex":1}}
{"method":"error","params":{"threadId":"t","willRetry":true}}
{"method":"item/agentMessage/delta","params":{"threadId":"t","itemId":"m","delta":"日本"}}
{"method":"item/completed","params":{"threadId":"t","item":{"type":"agentMessage","id":"m","text":"日本"}}}
{"method":"turn/completed","params":{"threadId":"t","turn":{"id":"u","status":"completed"}}}`,
		`{"method":"item/started","params":{"threadId":"t","item":{"type":"commandExecution","id":"c","command":"bash -lc 'ls \"a b\"'"}}}
{"id":0,"method":"item/commandExecution/requestApproval","params":{"itemId":"c","command":"sh -c ls","cwd":"/"}}
{"method":"item/commandExecution/outputDelta","params":{"threadId":"t","itemId":"c","delta":"a"}}
{"method":"item/completed","params":{"threadId":"t","item":{"type":"commandExecution","id":"c","status":"failed","exitCode":2}}}`,
		`{"method":"item/started","params":{"threadId":"t","item":{"type":"fileChange","id":"e","changes":[{"path":"a","diff":"+b","kind":{"type":"add"}}]}}}
{"id":1,"method":"item/fileChange/requestApproval","params":{"itemId":"e"}}`,
		`{"method":"item/completed","params":{"threadId":"t","item":{"type":"subAgentActivity","id":"c","kind":"started","agentThreadId":"s"}}}
{"method":"turn/started","params":{"threadId":"s","turn":{"id":"v"}}}
{"method":"item/completed","params":{"threadId":"s","item":{"type":"agentMessage","id":"m","text":"Done"}}}
{"method":"turn/completed","params":{"threadId":"s","turn":{"id":"v","status":"completed"}}}`,
		`{"method":"item/started","params":{"threadId":"t","item":{"type":"mcpToolCall","id":"p","server":"s","tool":"t","arguments":{"a":"b"}}}}
{"method":"item/completed","params":{"threadId":"t","item":{"type":"mcpToolCall","id":"p","result":{"content":[{"type":"text","text":"a"},{"type":"image"}]}}}}`,
		`{"method":"thread/tokenUsage/updated","params":{"threadId":"t","tokenUsage":{"total":{"inputTokens":100},"last":{"inputTokens":100,"outputTokens":10}}}}
a banner
{"id":"q","method":"new/request"}
{"id":3,"error":{"code":1,"message":"no","data":{"details":"never"}}}`,
		`{"method":"thread/tokenUsage/updated","params":{"threadId":"t","tokenUsage":{"total":{"inputTokens":1},"last":{"inputTokens":-1}}}}`,
	},
	"gemini": {
		`{"method":"session/update","params":{"update":{"sessionUpdate":"agent_thought_chunk","content":{"text":"Hm"}}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"agent_thought_chunk","_meta":{"retry":true}}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"Hi"}}}}
{"id":3,"result":{"stopReason":"end_turn","usage":{"inputTokens":100,"outputTokens":10,"thoughtTokens":5}}}`,
		`{"id":0,"method":"session/request_permission","params":{"toolCall":{"toolCallId":"replace__1","kind":"edit","content":[{"type":"diff","oldText":"a","newText":"b"}],"locations":[{"path":"f"}]}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"mcp_a_b__2","kind":"execute","title":"ls"}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call_update","toolCallId":"mcp_a_b__2","status":"failed","content":[{"content":{"text":"no"}},{"type":"diff","path":"f"}]}}}
{"id":3,"error":{"code":500,"message":"no"}}`,
	},
	"opencode": {
		`{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"t","name":"task","status":"in_progress"}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"Hi"},"_meta":{"parentToolCallId":"t"}}}}
{"id":"a","method":"session/request_permission","params":{"toolCall":{"toolCallId":"e","kind":"edit","content":[{"type":"diff","path":"f","newText":"b","_meta":{"exact":true}}]}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call_update","toolCallId":"t","kind":"execute","status":"completed","rawOutput":{"exitCode":1}}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"plan","entries":[{"content":"a"}]}}}
{"method":"_berth/steered","params":{"index":3}}
{"method":"_berth/retry"}
{"id":3,"result":{"stopReason":"end_turn"}}`,
	},
	"claude": {
		`{"type":"system","subtype":"init","mcp_servers":[{"name":"a","status":"failed"}]}
{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm"}}}
{"type":"stream_event","event":{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Hi"}}}
{"type":"stream_event","event":{"type":"message_stop"},"abandoned_blocks":{"from_block_index":1}}
{"type":"stream_event","event":{"type":"message_start"}}
{"type":"result","modelUsage":{"m":{"inputTokens":80,"cacheReadInputTokens":20,"outputTokens":10}}}`,
		`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"c","name":"Bash","input":{"command":"ls"}},{"type":"tool_use","id":"p","name":"mcp__a__b"}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"c","is_error":true,"content":"Exit code 2\nno"}]}}`,
		`{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"Write","tool_use_id":"e","input":{"file_path":"f"}}}
{"type":"result","is_error":true,"errors":["a","b"]}`,
		`{"type":"assistant","message":{"content":[{"type":"tool_use","input":{"a":"` + "\xff" + `"}}]}}`,
		`{"type":"result","modelUsage":{"m":{"inputTokens":9223372036854775807,"cacheReadInputTokens":1}}}`,
	},
}
