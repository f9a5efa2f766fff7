-- Orthanc passes each OCT scan and fundus photo on to its modality "octvessel".
function OnStoredInstance(instance, tags)
  if tags['Modality'] == 'OPT' or tags['Modality'] == 'OP' then
    SendToModality(instance, 'octvessel')
  end
end
