-- Orthanc passes each OCT scan and fundus photo on to its modality "octvessel", and tries until it is taken.
-- SendToModality would try only once. What is owed is listed in a file, and so outlasts a restart of Orthanc.
-- From Orthanc 1.11.1, set LuaHeartBeatPeriod to the seconds between tries. See docs/how-to/pacs.md.

local TRIES_A_JOB = 4
local owed = {}  -- instances, in the order to send them
local job = nil  -- it is sending the first of them
local tries = 0
local stopping = false
local has_timer = false  -- known by its first beat, since an older Orthanc ignores the setting

local function list_path()
  return (GetOrthancConfiguration()['StorageDirectory'] or '.') .. '/octvessel-owed.txt'
end

local function save()
  local path = list_path()
  local file, reason = io.open(path .. '.new', 'w')
  if not file then
    print('What octvessel is owed will be forgotten at a restart: ' .. reason)
  elseif file:write(table.concat(owed, '\n')) and file:close() then
    os.rename(path .. '.new', path)
  end
end

local function send_next()
  while not job and not stopping and owed[1] do
    local request = DumpJson({Resources = {owed[1]}, Asynchronous = true}, true)
    local sent, answer = pcall(RestApiPost, '/modalities/octvessel/store', request)
    if sent and answer then
      job, tries = ParseJson(answer)['ID'], 1
    elseif RestApiGet('/instances/' .. owed[1]) then
      print('Nothing can be sent to octvessel. Is it among the DicomModalities?')
      break
    else
      table.remove(owed, 1)  -- it was deleted meanwhile
    end
  end
  save()
end

function Initialize()
  local file = io.open(list_path())
  if file then
    for instance in file:lines() do
      table.insert(owed, instance)
    end
    file:close()
  end
  send_next()
end

function Finalize()
  stopping = true  -- Orthanc does not stop while events keep coming
end

function OnHeartBeat()
  has_timer = true
  if not job and owed[1] then
    send_next()
  end
end

function OnStoredInstance(instance, tags)
  if tags['Modality'] == 'OPT' or tags['Modality'] == 'OP' then
    table.insert(owed, instance)
    send_next()
  end
end

function OnJobSuccess(id)
  if id == job then
    job = nil
    table.remove(owed, 1)
    send_next()
  end
end

function OnJobFailure(id)
  if id ~= job or stopping then
    return
  end
  if not has_timer then
    os.execute('sleep 0.25')  -- no longer, since Orthanc's HTTP requests wait for this script
    tries = tries + 1
    -- The same job again, since each new one pushes another out of Orthanc's history.
    if tries <= TRIES_A_JOB and RestApiPost('/jobs/' .. id .. '/resubmit', '') then
      return
    end
  end
  job = nil
  local instance = table.remove(owed, 1)
  table.insert(owed, instance)  -- to the back, so that one that is refused holds up no other
  if not has_timer then
    send_next()
  end
end
