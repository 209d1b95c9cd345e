-- Prints events as lines of JSON. It goes before each tool's script, under Lua 5.1 to 5.4.

local function to_json(value)
  if type(value) == "string" then
    return '"' .. value:gsub('[%c"\\\128-\255]', " ") .. '"'
  elseif type(value) == "number" then
    return string.format("%.17g", value)
  end
  local items = {}
  if #value > 0 or next(value) == nil then
    for i, item in ipairs(value) do items[i] = to_json(item) end
    return "[" .. table.concat(items, ",") .. "]"
  end
  for key, item in pairs(value) do items[#items + 1] = to_json(key) .. ":" .. to_json(item) end
  return "{" .. table.concat(items, ",") .. "}"
end

-- The first newline ends whatever the tool has left on the line.
local function emit(event, fields)
  local rest = fields and "," .. to_json(fields):sub(2) or "}"
  io.write('\n{"event":"' .. event .. '"' .. rest .. "\n")
  io.flush()
end

local function fail(cause, fix)
  error({ cause = cause, fix = fix })
end

-- Runs a trial, and prints its report or what went wrong.
local function report(trial)
  local ok, result = pcall(trial)
  if ok then
    emit("run", result)
  elseif type(result) == "table" then
    emit("error", result)
  else
    emit("error", { cause = tostring(result) })
  end
end

-- Turns a map from latency to count into a list of pairs.
local function count_pairs(counts)
  local list = {}
  for latency_ns, count in pairs(counts) do list[#list + 1] = { latency_ns, count } end
  return list
end
